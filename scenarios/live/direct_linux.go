package live

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// directConn reads and writes a socket without telling Go's scheduler. Neither can
// block, yet each ordinary system call after a pause wakes the runtime's monitor
// thread, which then polls every 20 µs. At 10,000 calls/s this saves about 5% of the
// CPU time, and with the ballast in attack.go about 12%.
type directConn struct {
	net.Conn
	raw         syscall.RawConn
	read, write transfer
}

// transfer is one direction of a directConn. Its step is made once, to allocate nothing.
type transfer struct {
	op     string
	trap   uintptr
	step   func(fd uintptr) bool
	buffer []byte
	n      int
	errno  syscall.Errno
}

// direct returns a cheaper way to read and write a socket, if there is one.
func direct(socket net.Conn) net.Conn {
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return socket
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return socket
	}
	c := &directConn{Conn: socket, raw: raw}
	c.read = transfer{op: "read", trap: syscall.SYS_READ, step: c.read.try}
	c.write = transfer{op: "write", trap: syscall.SYS_WRITE, step: c.write.try}
	return c
}

// try reports false if the socket is not ready.
func (t *transfer) try(fd uintptr) bool {
	for {
		n, _, errno := syscall.RawSyscall(t.trap, fd, uintptr(unsafe.Pointer(&t.buffer[0])), uintptr(len(t.buffer))) //nolint:gosec // as package syscall does
		if errno != syscall.EINTR {
			t.n, t.errno = int(n), errno
			return errno != syscall.EAGAIN
		}
	}
}

// move makes one transfer once the socket is ready, and fails as package net would.
func (c *directConn) move(t *transfer, whenReady func(func(uintptr) bool) error, p []byte) (int, error) {
	t.buffer = p
	err := whenReady(t.step)
	t.buffer = nil
	if err == nil && t.errno == 0 {
		return t.n, nil
	}
	return 0, c.failure(t, err)
}

func (c *directConn) failure(t *transfer, err error) error {
	if op, ok := err.(*net.OpError); ok { //nolint:errorlint // a RawConn's own error, which names another operation
		err = op.Err
	} else if err == nil {
		err = os.NewSyscallError(t.op, t.errno)
	}
	return &net.OpError{Op: t.op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

func (c *directConn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	n, err := c.move(&c.read, c.raw.Read, p)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (c *directConn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		n, err = c.move(&c.write, c.raw.Write, p[written:])
		written += n
	}
	return written, err
}
