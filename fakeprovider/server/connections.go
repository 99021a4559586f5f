package server

import (
	"net"
	"net/http"
	"sync"
	"sync/atomic"
)

// connections knows which of a Listener's connections are idle.
type connections struct {
	limit int
	down  atomic.Bool // the port takes no connections

	mu  sync.Mutex
	all map[*conn]struct{}
}

type conn struct {
	*net.TCPConn
	busy atomic.Bool // a request's headers have arrived, and its response has not left
}

// add returns nil if there is no room.
func (cs *connections) add(tcp *net.TCPConn) *conn {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if len(cs.all) >= cs.limit && !cs.evict() {
		return nil
	}
	c := &conn{TCPConn: tcp}
	cs.all[c] = struct{}{}
	return c
}

// evict closes one idle connection, looking at no more than a sample.
func (cs *connections) evict() bool {
	sample := 1000
	for c := range cs.all {
		if !c.busy.Load() {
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
