package tune

import (
	"fmt"
	"strings"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/internal/settings"
)

// Policy is one point of the search. Whatever its values, it has bounded attempts,
// jitter and both timeouts, obeys Retry-After, and retries only what is safe.
type Policy struct {
	Attempts int           `json:"attempts"`
	Base     time.Duration `json:"base,omitempty"`
	Cap      time.Duration `json:"cap,omitempty"`
	Jitter   string        `json:"jitter,omitempty"`
	// Timeout is for each attempt, and Total for the whole call.
	Timeout time.Duration `json:"timeout"`
	Total   time.Duration `json:"total"`
	Budget  Budget        `json:"budget,omitzero"`
	Breaker Breaker       `json:"breaker,omitzero"`
}

// Budget is a policy's retry budget. The zero value is none.
type Budget struct {
	Percent int `json:"percent"`
	Burst   int `json:"burst"`
}

// Breaker is a policy's breaker. The zero value is none.
type Breaker struct {
	Failures int           `json:"failures"`
	Open     time.Duration `json:"open"`
	Count429 bool          `json:"count_429"`
	// Retried makes a call that the breaker refuses wait and try again.
	Retried bool `json:"retried"`
}

// YAML returns the policy as a strategy file. It spells out the settings that
// were searched even where they are the defaults, so that a reviewer sees them.
func (p Policy) YAML(name string) string {
	var b strings.Builder
	line := func(format string, args ...any) {
		for i, arg := range args {
			if d, ok := arg.(time.Duration); ok {
				args[i] = settings.FormatDuration(d)
			}
		}
		fmt.Fprintf(&b, format+"\n", args...)
	}
	line("name: %s\nlayers:", name)
	if p.Attempts > 1 {
		line("  - timeout: %s  # for the whole call", p.Total)
		line("  - retry:\n      attempts: %d\n      base: %s\n      cap: %s\n      jitter: %s", p.Attempts, p.Base, p.Cap, p.Jitter)
		if p.Budget.Percent > 0 {
			line("      budget: {ratio: %d%%, burst: %d}", p.Budget.Percent, p.Budget.Burst)
		}
		if p.Breaker.Retried {
			line("      on: [transient, rejected]  # wait for the breaker, too")
		}
	}
	if p.Breaker.Failures > 0 {
		line("  - breaker: {failures: %d, open: %s, count_429: %t}", p.Breaker.Failures, p.Breaker.Open, p.Breaker.Count429)
	}
	line("  - timeout: %s  # for each attempt", p.Timeout)
	return b.String()
}

// Strategy returns the policy as a stack. It is read from the YAML, so that what
// is measured is what is shipped.
func (p Policy) Strategy(name string) (client.Strategy, error) {
	return client.Parse(name, []byte(p.YAML(name)))
}

// String describes the policy in one line.
func (p Policy) String() string {
	span := settings.FormatDuration
	parts := []string{"1 attempt"}
	if p.Attempts > 1 {
		waits := span(p.Base)
		if p.Cap > p.Base {
			waits += " to " + span(p.Cap)
		}
		parts = []string{fmt.Sprintf("%d attempts, backoff %s, %s jitter", p.Attempts, waits, p.Jitter)}
	}
	if p.Budget.Percent > 0 {
		parts = append(parts, fmt.Sprintf("budget %d%% + %d", p.Budget.Percent, p.Budget.Burst))
	}
	if b := p.Breaker; b.Failures > 0 {
		text := fmt.Sprintf("breaker %s after %d", span(b.Open), b.Failures)
		if b.Count429 {
			text += " with 429s"
		}
		if b.Retried {
			text += " and waited for"
		}
		parts = append(parts, text)
	}
	if parts = append(parts, "timeout "+span(p.Timeout)); p.Attempts > 1 {
		parts = append(parts, span(p.Total)+" in all")
	}
	return strings.Join(parts, ", ")
}
