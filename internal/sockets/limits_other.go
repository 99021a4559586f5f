//go:build !unix

package sockets

import (
	"errors"
	"syscall"
)

// Limit stands in with the size of the usual range of local ports.
func Limit() int { return 16_384 }

// Winsock's numbers, which differ from package syscall's constants of the same meaning.
const (
	tooManySockets syscall.Errno = 10024
	addressInUse   syscall.Errno = 10048
	noBuffers      syscall.Errno = 10055
)

// Shortage names the resource of this machine whose lack caused err, or returns
// "" if err is of another kind. A client would take such an error for an outage.
func Shortage(err error) string {
	switch number, _ := errors.AsType[syscall.Errno](err); number {
	case syscall.EMFILE, tooManySockets:
		return "the harness ran out of file descriptors for sockets; lower the load"
	case addressInUse, noBuffers:
		return "the harness ran out of local ports; widen the system's range of them, or lower the load"
	}
	return ""
}
