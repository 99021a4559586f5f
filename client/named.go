package client

import (
	"fmt"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/settings"
)

// Entry describes one named strategy.
type Entry struct {
	Name        string
	Description string
	// Imitation marks a real library's defaults, faults included. It takes only
	// the number of instances from [Shared].
	Imitation bool
}

type named struct {
	name, description string
	layers            func(Shared) []LayerConfig
}

// basics are the named strategies built from a scenario's client block.
var basics = []named{
	{"none", "One attempt: the baseline that every other has to beat.", func(s Shared) []LayerConfig {
		return []LayerConfig{within(s.Timeout)}
	}},
	{"naive", "Retries any failure at once, and ignores Retry-After.", func(s Shared) []LayerConfig {
		r := s.retry()
		r.Base, r.Jitter, r.On, r.Writes, r.RetryAfter.Mode = 0, "none", []string{"any"}, "always", "ignore"
		return []LayerConfig{{Retry: r}, within(s.Timeout)}
	}},
	{"backoff", "Doubles its wait, or waits for Retry-After if that is longer. No jitter.", func(s Shared) []LayerConfig {
		r := s.retry()
		r.Jitter = "none"
		return []LayerConfig{{Retry: r}, within(s.Timeout)}
	}},
	{"backoff+jitter", "Waits for Retry-After, plus a random part of a doubling wait.", func(s Shared) []LayerConfig {
		return []LayerConfig{{Retry: s.retry()}, within(s.Timeout)}
	}},
	{"breaker", "backoff+jitter around a breaker that opens for 2 s on 5 failures in a row.", func(s Shared) []LayerConfig {
		return []LayerConfig{{Retry: s.retry()}, {Breaker: Default[Breaker]()}, within(s.Timeout)}
	}},
	{"budget", "backoff+jitter with retries limited to 10% of calls.", func(s Shared) []LayerConfig {
		r := s.retry()
		r.Budget = Default[Budget]()
		return []LayerConfig{{Retry: r}, within(s.Timeout)}
	}},
	{"resilient", "For a sign-up form: cache, dedupe, keyed writes, budgeted retries, breaker and fallback.", resilient},
}

// resilient sends less before it retries, and always has something to tell the user.
func resilient(s Shared) []LayerConfig {
	fallback := Default[Fallback]()
	fallback.Body, fallback.Recheck = `{"result":"unknown"}`, Default[Recheck]()
	cache := Default[Cache]()
	cache.TTL, cache.Normalise = 10*time.Minute, []string{"email"}
	retry := s.retry()
	retry.Budget = Default[Budget]()
	retry.Budget.Ratio, retry.Budget.Burst = 0.2, 500
	// Only silence opens the breaker. A provider that says no is cheap to ask, and
	// Retry-After and the budget already pace the asking.
	breaker := Default[Breaker]()
	breaker.Share, breaker.Window, breaker.On = 0.5, 2*time.Second, []string{"timeout", "connect"}
	return []LayerConfig{
		{Fallback: fallback}, {Cache: cache}, {Dedupe: &Dedupe{Normalise: []string{"email"}}}, {Idempotency: &Idempotency{}},
		within(s.total()), {Retry: retry}, {Breaker: breaker}, within(s.Timeout),
	}
}

// total is a total timeout that leaves room for a few attempts.
func (s Shared) total() time.Duration { return scale(s.Timeout, 10) }

func (s Shared) retry() *Retry {
	r := Default[Retry]()
	r.Attempts, r.Base, r.Cap = s.Attempts, min(s.Base, s.Cap), s.Cap
	return r
}

func within(d time.Duration) LayerConfig { return LayerConfig{Timeout: &Timeout{After: d}} }

func findNamed(name string) *named {
	for _, group := range [...][]named{basics, imitations} {
		for i := range group {
			if strings.EqualFold(group[i].name, name) {
				return &group[i]
			}
		}
	}
	return nil
}

// Named returns the named strategy, resolved with [DefaultShared].
func Named(name string) (Strategy, error) {
	s := Strategy{Name: name}
	if findNamed(name) == nil {
		return Strategy{}, fmt.Errorf("unknown strategy %q; %s", name, settings.Suggest(name, Names()))
	}
	return s.Resolve(DefaultShared())
}

// Basic returns the five strategies that a scenario compares by default, as names.
func Basic() []Strategy {
	return []Strategy{{Name: "none"}, {Name: "naive"}, {Name: "backoff"}, {Name: "backoff+jitter"}, {Name: "breaker"}}
}

// Catalogue lists the named strategies: our own, and then the imitations.
func Catalogue() []Entry {
	var entries []Entry
	for _, n := range basics {
		entries = append(entries, Entry{n.name, n.description, false})
	}
	for _, n := range imitations {
		entries = append(entries, Entry{n.name, n.description, true})
	}
	return entries
}

// Names returns the names in the [Catalogue].
func Names() []string {
	var names []string
	for _, e := range Catalogue() {
		names = append(names, e.Name)
	}
	return names
}
