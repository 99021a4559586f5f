//go:build !linux || 386

package transport

import "net"

// socket knows nothing here: only Linux tells what a closed connection's peer acknowledged.
type socket struct{}

func (*socket) open(net.Conn) {}

func (*socket) delivery() delivery { return mayHaveArrived }

func (*socket) close() {}

func counted(conn net.Conn) net.Conn { return conn }
