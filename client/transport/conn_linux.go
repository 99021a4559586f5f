//go:build !386

package transport

import (
	"net"
	"sync/atomic"
)

// countedConn is a connection of the default base. It counts its own bytes and asks TCP
// only as it closes, so a request that succeeds costs no system call beyond its own.
type countedConn struct {
	net.Conn      // without TCPConn's ReadFrom and WriteTo, which would not be counted
	tcp           *net.TCPConn
	initial       tcpState
	written, read atomic.Uint64
	final         atomic.Pointer[tcpState] // nil while it is open
}

// counted returns conn as a countedConn, if it is a TCP connection.
func counted(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	c := &countedConn{Conn: tcp, tcp: tcp}
	c.initial = c.state()
	return c
}

func (c *countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.read.Add(uint64(max(n, 0)))
	return n, err
}

func (c *countedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.written.Add(uint64(max(n, 0)))
	return n, err
}

// CloseWrite is for the body of a 101 response.
func (c *countedConn) CloseWrite() error { return c.tcp.CloseWrite() }

func (c *countedConn) Close() error {
	final := c.state()
	c.final.CompareAndSwap(nil, &final)
	return c.Conn.Close()
}

// expected is the state that TCP reports when all that was sent either way has been taken.
func (c *countedConn) expected() tcpState {
	written := c.written.Load()
	return tcpState{known: c.initial.known, acked: c.initial.acked + written, received: c.read.Load(), sent: written}
}

// state is the connection's now, or as it was when it was closed.
func (c *countedConn) state() (s tcpState) {
	if raw, err := c.tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { s = readTCPState(fd) })
	}
	if final := c.final.Load(); final != nil {
		return *final
	}
	return s
}
