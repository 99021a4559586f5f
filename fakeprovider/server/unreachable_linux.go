package server

import (
	"cmp"
	"net"

	"golang.org/x/sys/unix"
)

var errCannotIgnore error

// ignoreConnects makes the kernel drop, or take again, every packet for a
// listening socket. A client's connect then hangs as it does on a dead host.
func ignoreConnects(socket *net.TCPListener, ignore bool) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var optErr error
	err = raw.Control(func(fd uintptr) {
		if !ignore {
			optErr = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_DETACH_FILTER, 0)
			return
		}
		keepNothing := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: 0}
		optErr = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: 1, Filter: &keepNothing})
	})
	return cmp.Or(err, optErr)
}
