package finding

import (
	"regexp"
	"slices"
	"strings"

	"github.com/herdlab/herdlab/results"
)

// has reports whether any layer of a strategy has a setting that starts with the given
// pattern, written as in "retry.jitter=none". Settings at their defaults are not recorded.
func has(s *results.Strategy, pattern string) bool {
	setting := regexp.MustCompile(`^layers\.\d+\.?` + pattern)
	for path, value := range s.Settings {
		if setting.MatchString(path + "=" + value) {
			return true
		}
	}
	return false
}

// isKnown reports whether the settings tell all that a client does. They do not for a
// real client, or for a stack with a custom layer, which is recorded with no kind.
func isKnown(s *results.Strategy) bool { return len(s.Settings) > 0 && !has(s, "=") }

// LacksJitter reports whether a strategy is known to retry, and to have jitter in none of its retry layers.
func LacksJitter(s *results.Strategy) bool {
	for path := range s.Settings {
		if layer, _, retries := strings.Cut(path, ".retry"); retries && s.Settings[layer+".retry.jitter"] != "none" {
			return false
		}
	}
	return isKnown(s) && has(s, "retry")
}

func (f Facts) exampleHas(test func(results.Attempt) bool) bool {
	return f.Example != nil && slices.ContainsFunc(f.Example.Attempts, test)
}

func (f Facts) fixCollapse() string {
	if !isKnown(f.strategy) {
		return ""
	}
	var steps []string
	switch {
	case !has(f.strategy, "retry") || f.strategy.Total().Retries == 0:
	case has(f.strategy, "retry.budget"):
		steps = append(steps, "tighten the retry budget")
	default:
		steps = append(steps, "add a retry budget")
	}
	if has(f.strategy, "breaker") {
		steps = append(steps, "make the breaker open sooner")
	} else {
		steps = append(steps, "add a breaker")
	}
	return "Send less while the provider is behind: " + strings.Join(steps, ", or ") + ". Keep the provider's queue short."
}

func (f Facts) fixDuplicates() string {
	keyed := f.exampleHas(func(a results.Attempt) bool { return a.Key != 0 })
	switch {
	case keyed || has(f.strategy, "idempotency"):
		return "The writes have idempotency keys. Check that every attempt of a write has the same one, and that the provider honours it for as long as they go on."
	case isKnown(f.strategy):
		return "Give each write one idempotency key that the provider honours, and send it with every attempt. Without a key, do not resend a write that may have taken effect."
	}
	return ""
}

func (f Facts) fixWaves() string {
	switch {
	case LacksJitter(f.strategy) && f.strategy.Total().BackoffSeconds == 0:
		return "Wait before each retry, for a random time that is long enough for the provider to absorb the retries."
	case LacksJitter(f.strategy):
		return "Add jitter to every wait, on top of Retry-After too, and make it wide enough for the provider to absorb the retries."
	case has(f.strategy, "retry.retry_after.mode=(replace|at-least)") && f.exampleHas(func(a results.Attempt) bool { return a.Hinted }):
		return "Retry-After takes the place of this client's own wait, and so of its jitter. Keep the jitter on top of Retry-After, as retry_after: respect does."
	}
	return ""
}
