//go:build !linux

package server

import (
	"errors"
	"net"
)

var errCannotIgnore = errors.New("an outage with mode: unreachable needs Linux to run over real sockets; simulate it, or use mode: silent")

func ignoreConnects(*net.TCPListener, bool) error { return errCannotIgnore }
