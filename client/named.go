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
		return []LayerConfig{timeoutAfter(s.Timeout)}
	}},
	{"naive", "Retries any failure at once, and ignores Retry-After.", func(s Shared) []LayerConfig {
		r := s.retry()
		r.Base = 0
		r.Jitter = "none"
		r.On = []string{"any"}
		r.Writes = "always"
		r.RetryAfter.Mode = "ignore"
		return []LayerConfig{{Retry: r}, timeoutAfter(s.Timeout)}
	}},
	{"backoff", "Doubles its wait, or waits for Retry-After if that is longer. No jitter.", func(s Shared) []LayerConfig {
		r := s.retry()
		r.Jitter = "none"
		return []LayerConfig{{Retry: r}, timeoutAfter(s.Timeout)}
	}},
	{"backoff+jitter", "Waits for Retry-After, plus a random part of a doubling wait.", func(s Shared) []LayerConfig {
		return []LayerConfig{{Retry: s.retry()}, timeoutAfter(s.Timeout)}
	}},
	{"breaker", "backoff+jitter around a breaker that opens for 2 s on 5 failures in a row.", func(s Shared) []LayerConfig {
		return []LayerConfig{{Retry: s.retry()}, {Breaker: Default[Breaker]()}, timeoutAfter(s.Timeout)}
	}},
	{"budget", "backoff+jitter with retries limited to 10% of calls.", func(s Shared) []LayerConfig {
		r := s.retry()
		r.Budget = Default[Budget]()
		return []LayerConfig{{Retry: r}, timeoutAfter(s.Timeout)}
	}},
	{"resilient", "For a sign-up form: cache, dedupe, keyed writes, budgeted retries, breaker and fallback.", resilient},
}

// resilient avoids attempts with a cache and dedupe, and answers a read that fails
// with a fallback.
func resilient(s Shared) []LayerConfig {
	fallback := Default[Fallback]()
	fallback.Body = `{"result":"unknown"}`
	fallback.Recheck = Default[Recheck]()
	cache := Default[Cache]()
	cache.TTL = 10 * time.Minute
	cache.Normalise = []string{"email"}
	retry := s.retry()
	retry.Budget = Default[Budget]()
	retry.Budget.Ratio = 0.2
	retry.Budget.Burst = 500
	// Only timeouts and failed connections open the breaker. An error response comes
	// quickly, and Retry-After and the budget already pace the retries after one.
	breaker := Default[Breaker]()
	breaker.Share = 0.5
	breaker.Window = 2 * time.Second
	breaker.On = []string{"timeout", "connect"}
	return []LayerConfig{
		{Fallback: fallback}, {Cache: cache}, {Dedupe: &Dedupe{Normalise: []string{"email"}}}, {Idempotency: &Idempotency{}},
		timeoutAfter(scale(s.Timeout, 10)), {Retry: retry}, {Breaker: breaker}, timeoutAfter(s.Timeout),
	}
}

func (s Shared) retry() *Retry {
	r := Default[Retry]()
	r.Attempts = s.Attempts
	r.Base = min(s.Base, s.Cap)
	r.Cap = s.Cap
	return r
}

func timeoutAfter(d time.Duration) LayerConfig { return LayerConfig{Timeout: &Timeout{After: d}} }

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
