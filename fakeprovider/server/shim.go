package server

import (
	"net"
	"net/http"

	"github.com/herdlab/herdlab/internal/attemptid"
	"github.com/herdlab/herdlab/internal/connlimit"
	"github.com/herdlab/herdlab/internal/request"
)

// IdempotencyHeader is request.KeyHeader.
//
//go:fix inline
const IdempotencyHeader = request.KeyHeader

// Identity is attemptid.ID.
//
//go:fix inline
type Identity = attemptid.ID

// ParseIdentity is attemptid.Parse.
//
//go:fix inline
func ParseIdentity(value string) (attemptid.ID, bool) { return attemptid.Parse(value) }

// LimitConnections is connlimit.Listener.
//
//go:fix inline
func LimitConnections(l *net.TCPListener, s *http.Server, limit int) net.Listener {
	return connlimit.Listener(l, s, limit)
}
