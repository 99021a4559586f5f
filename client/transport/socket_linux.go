package transport

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// closeNotifySize is the most bytes of the alert with which TLS closes. A request has more.
const closeNotifySize = 31

// socket is a second descriptor for a TCP connection. It outlives net/http's closing of
// the connection, so that TCP can still be asked what the peer acknowledged. The zero
// value knows nothing.
type socket struct {
	isOpen bool
	fd     int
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

func (s *socket) duplicate(fd uintptr) {
	var err error
	s.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
	s.isOpen = err == nil
}

// tcpState is what TCP says of a connection.
type tcpState struct {
	state           uint8 // 0 if it is not known
	acked, received uint64
}

func (s *socket) read() tcpState {
	if !s.isOpen {
		return tcpState{}
	}
	info, err := unix.GetsockoptTCPInfo(s.fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return tcpState{}
	}
	return tcpState{state: info.State, acked: info.Bytes_acked, received: info.Bytes_received}
}

// delivery says what became of the request. A peer's FIN acknowledges all that it has
// got, and a peer that closes with data unread sends a reset instead. A reset proves nothing.
func (s *socket) delivery() delivery {
	before, after := s.before, s.read()
	switch {
	case s.closed, before.state != 0 && before.state != unix.BPF_TCP_ESTABLISHED:
		return neverArrived
	case before.state == 0 || after.state == 0:
		return mayHaveArrived
	case after.received > before.received && after.acked <= before.acked+s.slack:
		return neverArrived
	case after.state == unix.BPF_TCP_CLOSE_WAIT && after.acked > before.acked+s.slack:
		return wasRead
	}
	return mayHaveArrived
}

func (s *socket) close() {
	if s.isOpen {
		s.isOpen = false
		unix.Close(s.fd)
	}
}
