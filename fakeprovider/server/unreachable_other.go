//go:build !linux

package server

import (
	"errors"
	"net"
)

var errCannotBlock = errors.New("an outage with mode: unreachable needs Linux to run over real sockets; simulate it, or use mode: silent")

func block(*net.TCPListener) (unblock func() error, err error) { return nil, errCannotBlock }
