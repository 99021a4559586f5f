//go:build unix

package live

import (
	"errors"
	"net"
	"syscall"
)

// quiet reports whether a socket is certainly open with nothing to read.
func quiet(socket net.Conn) (empty bool) {
	if raw := rawConn(socket); raw != nil {
		_ = raw.Control(func(fd uintptr) { empty = !readable(fd) }) // if that fails, it is not certain
	}
	return empty
}

// awaitReadable waits, if it can, until a read would not block.
func awaitReadable(socket net.Conn) {
	if raw := rawConn(socket); raw != nil {
		_ = raw.Read(readable) // the read that follows meets the same error, or the closed socket
	}
}

func rawConn(socket net.Conn) (raw syscall.RawConn) {
	if system, ok := socket.(syscall.Conn); ok {
		raw, _ = system.SyscallConn()
	}
	return raw
}

func readable(fd uintptr) bool {
	var one [1]byte
	_, _, err := syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK)
	return !errors.Is(err, syscall.EAGAIN)
}
