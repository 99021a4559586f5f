//go:build unix

package sockets

import (
	"errors"
	"fmt"
	"syscall"
)

const addressInUse = syscall.EADDRINUSE

// Limit returns how many descriptors the process may have.
func Limit() int {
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
		return fmt.Sprintf("the harness ran out of file descriptors at the limit of %d; raise it with ulimit -n", Limit())
	case errors.Is(err, syscall.ENFILE):
		return "the system ran out of file descriptors; raise its limit on open files"
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return "the harness ran out of local ports; widen the system's range of them, or lower the load"
	case errors.Is(err, syscall.ENOBUFS), errors.Is(err, syscall.ENOMEM):
		return "the system ran out of memory for sockets; lower the load"
	}
	return ""
}
