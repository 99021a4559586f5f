//go:build unix

package live

import (
	"errors"
	"fmt"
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

// openFileLimit returns how many descriptors the process may have.
func openFileLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 1024
	}
	return int(min(limit.Cur, 1<<30))
}

// Shortage names the resource of this machine whose lack caused err, or returns
// "" if err is of another kind. A client would take such an error for an outage.
func Shortage(err error) string {
	switch {
	case errors.Is(err, syscall.EMFILE):
		return fmt.Sprintf("the harness ran out of file descriptors at the limit of %d; raise it with ulimit -n", openFileLimit())
	case errors.Is(err, syscall.ENFILE):
		return "the system ran out of file descriptors; raise its limit on open files"
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return "the harness ran out of local ports; widen the system's range of them, or lower the load"
	case errors.Is(err, syscall.ENOBUFS), errors.Is(err, syscall.ENOMEM):
		return "the system ran out of memory for sockets; lower the load"
	}
	return ""
}
