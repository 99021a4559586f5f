package server

import (
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// connections knows which of a Listener's connections are idle.
type connections struct {
	limit        int
	writeTimeout time.Duration
	down         atomic.Bool // the port takes no connections

	mu  sync.Mutex
	all map[*conn]struct{}
}

// conn is a connection whose writes time out. http.Server.WriteTimeout will
// not do: it counts the time for which the provider holds an attempt.
type conn struct {
	socket
	owner   *connections
	busy    atomic.Bool // a request's headers have arrived, and its response has not left
	renewed time.Time   // the write deadline
	// waiting is since when a request's body or a write has waited for the client, or 0.
	waiting atomic.Int64
}

type connKey struct{}

var processStart = time.Now()

func (c *conn) wait() { c.waiting.Store(int64(time.Since(processStart)) | 1) }

// dispensable reports whether the client is idle, or slow to send or to read.
func (c *conn) dispensable() bool {
	since := time.Duration(c.waiting.Load())
	return !c.busy.Load() || since != 0 && time.Since(processStart)-since > 250*time.Millisecond
}

// socket is a *net.TCPConn without ReadFrom, which would go round Write.
type socket interface {
	net.Conn
	CloseWrite() error
	SetLinger(seconds int) error
}

// Write waits between one and two timeouts, so that few writes pay for a new deadline.
func (c *conn) Write(p []byte) (int, error) {
	if timeout := c.owner.writeTimeout; time.Since(c.renewed) > timeout {
		c.renewed = time.Now()
		_ = c.socket.SetWriteDeadline(c.renewed.Add(2 * timeout))
	}
	c.wait()
	defer c.waiting.Store(0)
	return c.socket.Write(p)
}

// SetWriteDeadline does not let net/http clear the deadline after each response.
func (c *conn) SetWriteDeadline(t time.Time) error {
	if t.IsZero() {
		return nil
	}
	return c.socket.SetWriteDeadline(t)
}

func newConnections(limit int, writeTimeout time.Duration) *connections {
	return &connections{limit: limit, writeTimeout: writeTimeout, all: map[*conn]struct{}{}}
}

// LimitConnections returns a listener from which s may serve, with at most
// limit connections. At the limit, one that is idle or slow makes room for a
// new one. Its handler must be quick, since any delay is put down to the client.
func LimitConnections(l *net.TCPListener, s *http.Server, limit int) net.Listener {
	conns := newConnections(limit, time.Minute)
	s.ConnState = func(c net.Conn, state http.ConnState) {
		if conns.track(c, state); state == http.StateActive {
			c.(*conn).wait()
		}
	}
	return acceptor{l, conns, func(error) {}}
}

// add returns nil if there is no room.
func (cs *connections) add(tcp *net.TCPConn) *conn {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if len(cs.all) >= cs.limit && !cs.evict() {
		return nil
	}
	c := &conn{socket: tcp, owner: cs}
	cs.all[c] = struct{}{}
	return c
}

// evict closes one idle or slow connection, looking at no more than a sample.
func (cs *connections) evict() bool {
	sample := 1000
	for c := range cs.all {
		if c.dispensable() {
			delete(cs.all, c)
			_ = c.Close()
			return true
		}
		if sample--; sample == 0 {
			break
		}
	}
	return false
}

func (cs *connections) track(nc net.Conn, state http.ConnState) {
	c := underTLS(nc).(*conn)
	switch state {
	case http.StateActive:
		c.busy.Store(true)
	case http.StateNew, http.StateIdle:
		c.busy.Store(false)
		if cs.down.Load() {
			_ = c.Close()
		}
	case http.StateHijacked, http.StateClosed:
		cs.mu.Lock()
		delete(cs.all, c)
		cs.mu.Unlock()
	}
}

func (cs *connections) setDown(down bool) {
	cs.down.Store(down)
	if !down {
		return
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for c := range cs.all {
		if !c.busy.Load() {
			_ = c.Close()
		}
	}
}
