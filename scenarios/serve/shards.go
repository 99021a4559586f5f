package serve

import (
	"net/http"
	"time"
)

// skew is how far ahead of the provider's clock a shard's may be.
const skew = time.Second

// Shards describes callers that are the shards of one run, with the provider's
// time zero. The record then counts what they count.
type Shards struct {
	// Mark, if set, returns what names the call of a rehearsal that an attempt
	// belongs to, or 0. It is called from many goroutines at once, and must not
	// keep the body.
	Mark func(r *http.Request, body []byte) uint64
}

// read notes what an attempt says of its call. A live driver gives odd numbers to
// the calls that it counts, and even ones to closing traffic and bystanders.
func (s *Shards) read(a *attempt, r *http.Request, body []byte) {
	switch {
	case a.identity.Call != 0 && a.identity.Call%2 == 0:
		a.given = -1
	case a.identity.Call == 0 && s.Mark != nil:
		a.identity.Call = s.Mark(r, body)
	}
}

// place keeps in the record an attempt from a shard whose clock is a little fast.
func (*Shards) place(a *attempt) {
	if a.identity.Call != 0 && a.arrived > -skew {
		a.arrived = max(a.arrived, 0)
	}
}
