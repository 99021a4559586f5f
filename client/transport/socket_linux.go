//go:build !386

package transport

import (
	"net"
	"syscall"
	"unsafe"
)

// closeNotifySize is the most bytes of the alert with which TLS closes. A request has more.
const closeNotifySize = 31

// socket is a second descriptor for a TCP connection. It outlives net/http's closing of
// the connection, so that TCP can still be asked what the peer acknowledged. The zero
// value knows nothing.
type socket struct {
	isOpen bool
	fd     uintptr
	slack  uint64   // how many bytes closing the connection may itself send
	closed bool     // the connection was, before the request was written
	before tcpState // as it was then
}

// open is called before a request is written.
func (s *socket) open(conn net.Conn) {
	if secure, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secure.NetConn()
		s.slack = closeNotifySize
	}
	tcp, ok := conn.(syscall.Conn)
	if !ok {
		return
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return
	}
	s.close()
	s.closed = raw.Control(s.duplicate) != nil
	s.before = s.read()
}

// The system calls are made directly, so that a program links no further module for them.
func (s *socket) duplicate(fd uintptr) {
	var errno syscall.Errno
	s.fd, _, errno = syscall.RawSyscall(syscall.SYS_FCNTL, fd, syscall.F_DUPFD_CLOEXEC, 0)
	s.isOpen = errno == 0
}

// States of TCP, as Linux numbers them.
const tcpEstablished, tcpCloseWait = 1, 8

// tcpState is what TCP says of a connection.
type tcpState struct {
	state           uint8 // 0 if it is not known
	acked, received uint64
}

func (s *socket) read() tcpState {
	if !s.isOpen {
		return tcpState{}
	}
	var info struct { // the start of Linux's tcp_info
		syscall.TCPInfo
		_               [2]uint64 // pacing rates
		acked, received uint64
	}
	size := uint32(unsafe.Sizeof(info))
	_, _, errno := syscall.RawSyscall6(syscall.SYS_GETSOCKOPT, s.fd, syscall.IPPROTO_TCP, syscall.TCP_INFO,
		uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	if errno != 0 {
		return tcpState{}
	}
	return tcpState{state: info.State, acked: info.acked, received: info.received}
}

// delivery says what became of the request. A peer's FIN acknowledges all that it has
// got, and a peer that closes with data unread sends a reset instead. A reset proves nothing.
func (s *socket) delivery() delivery {
	before, after := s.before, s.read()
	switch {
	case s.closed, before.state != 0 && before.state != tcpEstablished:
		return neverArrived
	case before.state == 0 || after.state == 0:
		return mayHaveArrived
	case after.received > before.received && after.acked <= before.acked+s.slack:
		return neverArrived
	case after.state == tcpCloseWait && after.acked > before.acked+s.slack:
		return wasRead
	}
	return mayHaveArrived
}

func (s *socket) close() {
	if s.isOpen {
		s.isOpen = false
		syscall.Close(int(s.fd))
	}
}
