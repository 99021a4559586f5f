package fakeprovider

import (
	"cmp"
	"time"

	"github.com/herdlab/herdlab/internal/recent"
)

// The values of Idempotency.Keys.
const (
	KeysOptional = "optional"
	KeysRequired = "required"
	KeysIgnored  = "ignored"
)

// Idempotency configures the replay of writes. Keys belong to an API key.
type Idempotency struct {
	Keys string        `yaml:"keys" short:"true" enum:"optional,required,ignored" doc:"Whether a write may carry a key, must carry one (400 otherwise), or commits again whatever it carries."`
	TTL  time.Duration `yaml:"ttl" doc:"How long after a commit its key is replayed."`
}

// SetDefaults honours keys for a day.
func (i *Idempotency) SetDefaults() { *i = Idempotency{Keys: KeysOptional, TTL: 24 * time.Hour} }

// writes is the provider's memory of sign-ups.
type writes struct {
	version uint64               // counts commits
	running map[uint64]uint64    // key to payload
	records recent.Map[record]   // by key
	ledger  recent.Map[struct{}] // calls that have committed
}

type record struct {
	payload, signup uint64
	committed       time.Duration
}

// goldenRatio is an odd multiplier that spreads a number over 64 bits.
const goldenRatio = 0x9e3779b97f4a7c15

// scopedKey combines the idempotency key with the API key that it belongs to.
func scopedKey(a *Attempt) uint64 { return a.IdempotencyKey ^ a.APIKey*goldenRatio }

// applyIdempotency answers a write from its key, or marks the key as running and
// returns false. A write that does not commit leaves its key free.
func (p *Provider) applyIdempotency(a *Attempt) (answered bool) {
	cfg := &p.cfg.Idempotency
	if a.IdempotencyKey == 0 && cfg.Keys == KeysRequired {
		p.answer(a, KeyMissing, statusBadRequest)
		return true
	}
	if a.IdempotencyKey == 0 || cfg.Keys == KeysIgnored {
		return false
	}
	key := scopedKey(a)
	runningPayload, running := p.writes.running[key]
	r, recorded := p.writes.records.Get(key)
	switch {
	case running && runningPayload == a.Payload:
		p.answer(a, KeyInUse, statusConflict)
	case !running && (!recorded || p.now-r.committed >= cfg.TTL):
		p.writes.running[key] = a.Payload
		a.holdsKey = true
		return false
	case running || r.payload != a.Payload:
		p.answer(a, KeyMismatch, statusUnprocessable)
	default:
		a.Response.Replayed = true
		a.Response.Signup = r.signup
		p.answer(a, Replayed, statusCreated)
	}
	return true
}

func (w *writes) unlock(a *Attempt) {
	delete(w.running, scopedKey(a))
	a.holdsKey = false
}

func (p *Provider) commit(a *Attempt) {
	w := &p.writes
	w.version++
	a.Report.Committed = true
	a.Response.Signup = w.version
	if a.holdsKey {
		w.records.Put(scopedKey(a), record{payload: a.Payload, signup: w.version, committed: p.now}, minKept)
	}
	if call := cmp.Or(a.Call, a.Payload); call != 0 {
		_, a.Report.Duplicate = w.ledger.Get(call)
		w.ledger.Put(call, struct{}{}, minKept)
	}
}

// minKept is how many of the latest idempotency records and ledger entries
// are sure to be kept. At most twice as many are.
const minKept = 400_000
