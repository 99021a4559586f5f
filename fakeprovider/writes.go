package fakeprovider

import "time"

// KeyPolicy says how writes treat the Idempotency-Key header.
type KeyPolicy string

// The policies.
const (
	KeysOptional KeyPolicy = "optional"
	KeysRequired KeyPolicy = "required"
	KeysIgnored  KeyPolicy = "ignored"
)

// Idempotency configures the replay of writes. Keys belong to an API key.
type Idempotency struct {
	Keys KeyPolicy     `yaml:"keys" short:"true" enum:"optional,required,ignored" doc:"Whether a write may carry a key, must carry one (400 otherwise), or commits again whatever it carries."`
	TTL  time.Duration `yaml:"ttl" doc:"How long after a commit its key is replayed."`
}

// SetDefaults honours keys for a day.
func (i *Idempotency) SetDefaults() { *i = Idempotency{Keys: KeysOptional, TTL: 24 * time.Hour} }

// writes is the provider's memory of sign-ups.
type writes struct {
	version uint64            // counts commits
	running map[uint64]uint64 // key to payload
	records recent[record]    // by key
	ledger  recent[struct{}]  // calls that have committed
}

type record struct {
	payload, signup uint64
	committed       time.Duration
}

func scopedKey(a *Attempt) uint64 { return a.IdempotencyKey ^ a.APIKey*0x9e3779b97f4a7c15 }

// checkKey answers a write from its key, or marks the key as running and
// returns false. A write that does not commit leaves its key free.
func (p *Provider) checkKey(a *Attempt) (answered bool) {
	cfg, w := &p.cfg.Idempotency, &p.writes
	if a.IdempotencyKey == 0 && cfg.Keys == KeysRequired {
		p.answer(a, KeyMissing, statusBadRequest)
		return true
	}
	if a.IdempotencyKey == 0 || cfg.Keys == KeysIgnored {
		return false
	}
	key := scopedKey(a)
	payload, running := w.running[key]
	r, ok := w.records.get(key)
	if !running {
		if !ok || p.now-r.committed >= cfg.TTL {
			if w.running == nil {
				w.running = map[uint64]uint64{}
			}
			w.running[key], a.holdsKey = a.Payload, true
			return false
		}
		payload = r.payload
	}
	switch {
	case payload != a.Payload:
		p.answer(a, KeyMismatch, statusUnprocessable)
	case running:
		p.answer(a, KeyInUse, statusConflict)
	default:
		a.Response.Replayed, a.Response.Signup = true, r.signup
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
	a.Report.Committed, a.Response.Signup = true, w.version
	if a.holdsKey {
		w.records.put(scopedKey(a), record{a.Payload, w.version, p.now})
	}
	if call := a.call(); call != 0 {
		_, a.Report.Duplicate = w.ledger.get(call)
		w.ledger.put(call, struct{}{})
	}
}

// call identifies an attempt's call, or is 0 if nothing does.
func (a *Attempt) call() uint64 {
	if a.Call != 0 {
		return a.Call
	}
	return a.Payload
}

// remembered is how many of the latest idempotency records and ledger entries
// are sure to be kept. At most twice as many are.
const remembered = 400_000

// recent is a map that forgets its older half whenever the newer one fills.
type recent[V any] struct{ newer, older map[uint64]V }

func (r *recent[V]) get(key uint64) (V, bool) {
	v, ok := r.newer[key]
	if !ok {
		v, ok = r.older[key]
	}
	return v, ok
}

func (r *recent[V]) put(key uint64, v V) {
	if len(r.newer) >= remembered {
		r.newer, r.older = r.older, r.newer
		clear(r.newer)
	}
	if r.newer == nil {
		r.newer = map[uint64]V{}
	}
	r.newer[key] = v
}
