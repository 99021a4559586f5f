//go:build unix

package live

import (
	"errors"
	"net"
	"syscall"
)

// openAndEmpty reports whether a socket is certainly open with nothing to read.
func openAndEmpty(socket net.Conn) (empty bool) {
	system, ok := socket.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := system.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // if that fails, it is not certain
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		empty = errors.Is(err, syscall.EAGAIN)
	})
	return empty
}
