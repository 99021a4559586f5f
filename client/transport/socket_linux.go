//go:build !386

package transport

import (
	"net"
	"syscall"
	"unsafe"
)

// closeNotifySize is the most bytes of the alert with which TLS closes. A request has more.
const closeNotifySize = 31

// socket tells what became of one request, after net/http has closed its connection. The
// zero value knows nothing.
type socket struct {
	slack  uint64   // how many bytes closing the connection may itself send
	closed bool     // the connection was, before the request was written
	before tcpState // as it was then

	// TCP is asked through the default base's own connection, or else through a second
	// descriptor, which costs three system calls.
	own   *countedConn
	hasFD bool
	fd    uintptr
}

// open is called before a request is written.
func (s *socket) open(conn net.Conn) {
	s.close()
	if secure, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secure.NetConn()
		s.slack = closeNotifySize
	}
	switch conn := conn.(type) {
	case *countedConn:
		s.own = conn
		s.before = conn.expected()
		s.closed = conn.final.Load() != nil
	case syscall.Conn:
		if raw, err := conn.SyscallConn(); err == nil {
			s.closed = raw.Control(s.duplicate) != nil
			s.before = s.state()
		}
	}
}

// The system calls are made directly, so that a program links no further module for them.
func (s *socket) duplicate(fd uintptr) {
	var errno syscall.Errno
	s.fd, _, errno = syscall.RawSyscall(syscall.SYS_FCNTL, fd, syscall.F_DUPFD_CLOEXEC, 0)
	s.hasFD = errno == 0
}

func (s *socket) state() tcpState {
	switch {
	case s.own != nil:
		return s.own.state()
	case s.hasFD:
		return readTCPState(s.fd)
	}
	return tcpState{}
}

// delivery says what became of the request. Whatever a peer sends as it closes acknowledges
// all that it has got, except a reset, whose acknowledgement Linux does not record.
func (s *socket) delivery() delivery {
	before, after := s.before, s.state()
	switch {
	case s.closed, before.broken:
		return neverArrived
	case !before.known || !after.known:
		return mayHaveArrived
	case after.acked > before.acked+s.slack:
		return arrived
	case after.received > before.received:
		return neverArrived
	case after.broken && after.sent > 0 && after.sent == before.sent:
		return neverArrived // a reset came before anything was written
	}
	return mayHaveArrived
}

func (s *socket) close() {
	if s.hasFD {
		s.hasFD = false
		syscall.Close(int(s.fd))
	}
}

// tcpState is what TCP says of a connection.
type tcpState struct {
	known           bool
	broken          bool // either side has closed or reset it
	acked, received uint64
	sent            uint64 // 0 before Linux 4.19
}

func readTCPState(fd uintptr) tcpState {
	const established = 1
	var info struct { // the start of Linux's tcp_info
		syscall.TCPInfo
		_               [2]uint64 // pacing rates
		acked, received uint64
		_               [8]uint64
		sent, resent    uint64
	}
	size := uint32(unsafe.Sizeof(info))
	_, _, errno := syscall.RawSyscall6(syscall.SYS_GETSOCKOPT, fd, syscall.IPPROTO_TCP, syscall.TCP_INFO,
		uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	if errno != 0 {
		return tcpState{}
	}
	return tcpState{
		known: true, broken: info.State != established,
		acked: info.acked, received: info.received, sent: info.sent - info.resent,
	}
}
