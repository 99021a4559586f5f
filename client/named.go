package client

import (
	"slices"
	"strings"
	"time"
)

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

// catalogue is every named strategy.
var catalogue = slices.Concat(basics, imitations)

// find returns the strategy in list that s stands for. It is nil if there is none,
// or if s has layers of its own.
func (s Strategy) find(list []named) *named {
	i := slices.IndexFunc(list, func(n named) bool { return strings.EqualFold(n.name, s.Name) })
	if i < 0 || len(s.Layers) > 0 {
		return nil
	}
	return &list[i]
}

// IsImitation reports whether s is only the name of a real library's defaults,
// faults included. Such a strategy takes only the number of instances from [Shared].
func (s Strategy) IsImitation() bool { return s.find(imitations) != nil }

// Names returns the names of the named strategies: our own, and then the imitations.
func Names() []string {
	var names []string
	for _, n := range catalogue {
		names = append(names, n.name)
	}
	return names
}
