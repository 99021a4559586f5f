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
	slack  uint64        // how many bytes closing the connection may itself send
	closed bool          // the connection was, before the request was written
	before *unix.TCPInfo // as it was then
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
	s.before = s.info()
}

func (s *socket) duplicate(fd uintptr) {
	var err error
	s.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
	s.isOpen = err == nil
}

func (s *socket) info() *unix.TCPInfo {
	if !s.isOpen {
		return nil
	}
	info, err := unix.GetsockoptTCPInfo(s.fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return nil
	}
	return info
}

// delivery says what became of the request. A peer's FIN acknowledges all that it has
// got, and a peer that closes with data unread sends a reset instead. A reset proves nothing.
func (s *socket) delivery() delivery {
	before, after := s.before, s.info()
	switch {
	case s.closed, before != nil && before.State != unix.BPF_TCP_ESTABLISHED:
		return neverArrived
	case before == nil || after == nil:
		return mayHaveArrived
	case after.Bytes_received > before.Bytes_received && after.Bytes_acked <= before.Bytes_acked+s.slack:
		return neverArrived
	case after.State == unix.BPF_TCP_CLOSE_WAIT && after.Bytes_acked > before.Bytes_acked+s.slack:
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
