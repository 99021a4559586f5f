package transport

import (
	"context"
	"net/http"
	"time"

	"github.com/herdlab/herdlab/internal/harness"
)

// These have moved to internal/harness. Options.Harness, and the three lines of
// New that read it, go with this file.
type (
	Harness  = harness.Base
	Origin   = harness.Origin
	Observer = harness.Observer
)

// ConnectTimeout has moved to internal/harness.
//
//go:fix inline
func ConnectTimeout(ctx context.Context) time.Duration { return harness.ConnectTimeout(ctx) }

// RoundTripAs is replaced by harness.WithOrigin.
//
//go:fix inline
func (t *Transport) RoundTripAs(req *http.Request, origin harness.Origin) (*http.Response, error) {
	return t.RoundTrip(req.WithContext(harness.WithOrigin(req.Context(), origin)))
}
