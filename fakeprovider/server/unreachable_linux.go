package server

import (
	"cmp"
	"math"
	"net"
	"os"
	"syscall"
	"time"
)

var errCannotBlock error

// block makes connects to a socket hang, as they do on a dead host, until
// unblock is called. Nothing may accept from the socket meanwhile. Linux drops
// a SYN that finds the accept queue full, so block cuts the queue to one place
// and takes that place.
func block(socket *net.TCPListener) (unblock func() error, err error) {
	if err := setBacklog(socket, 0); err != nil {
		return nil, err
	}
	filler, err := net.DialTimeout("tcp", socket.Addr().String(), 100*time.Millisecond)
	if os.IsTimeout(err) { // a client took the place first
		err = nil
	}
	return func() error {
		if filler != nil {
			_ = filler.Close()
		}
		return setBacklog(socket, math.MaxUint16) // the kernel cuts it to somaxconn
	}, err
}

func setBacklog(socket *net.TCPListener, n int) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var listenErr error
	err = raw.Control(func(fd uintptr) { listenErr = syscall.Listen(int(fd), n) })
	return cmp.Or(err, listenErr)
}
