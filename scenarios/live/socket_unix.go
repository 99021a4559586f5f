//go:build unix

package live

import (
	"errors"
	"fmt"
	"net"
	"syscall"
)

// quiet reports whether a socket is certainly open with nothing to read.
func quiet(socket net.Conn) bool {
	system, ok := socket.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := system.SyscallConn()
	if err != nil {
		return false
	}
	var peeked error
	err = raw.Control(func(fd uintptr) {
		var one [1]byte
		_, _, peeked = syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK)
	})
	return err == nil && errors.Is(peeked, syscall.EAGAIN)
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
