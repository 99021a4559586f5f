package fakeprovider

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/herdlab/herdlab/internal/settings"
)

// The most limits and faults that a Config may hold.
const (
	maxLimits = 100
	maxFaults = 1000
)

// Check reports the first thing wrong with a Config that was built in Go.
// One that was read from a scenario file has been checked already.
func (c *Config) Check() error { return settings.Check(c) }

// Validate checks how the Config's own keys fit together. Most callers want Check.
func (c *Config) Validate() error {
	switch {
	case len(c.Limits) > maxLimits:
		return settings.Errorf("limits", "there are %d limits, and the most is %d; one limit can count each key apart with per", len(c.Limits), maxLimits)
	case len(c.Faults) > maxFaults:
		return settings.Errorf("faults", "there are %d faults, and the most is %d; one fault can repeat with every and for", len(c.Faults), maxFaults)
	}
	return nil
}

// given is a key and whether it has a value.
type given struct {
	key string
	set bool
}

// onlyKeys rejects the first key that has a value but is not among those allowed.
func onlyKeys(what string, allowed []string, keys ...given) error {
	for _, k := range keys {
		if !k.set || slices.Contains(allowed, k.key) {
			continue
		}
		if len(allowed) == 0 {
			return settings.Errorf(k.key, "%s does not apply to %s", k.key, what)
		}
		return settings.Errorf(k.key, "%s does not apply to %s, which takes %s", k.key, what, strings.Join(allowed, ", "))
	}
	return nil
}

var distKeys = map[Dist][]string{
	Fixed: {"mean"}, Exponential: {"mean"}, Normal: {"mean", "sd"}, Lognormal: {"p50", "p99"}, Uniform: {"min", "max"},
}

// Validate checks that the distribution has its own parameters and no others.
func (d *Delay) Validate() error {
	dist := cmp.Or(d.Dist, Fixed)
	err := onlyKeys("dist: "+string(dist), distKeys[dist],
		given{"sd", d.SD != 0}, given{"p50", d.P50 != 0}, given{"p99", d.P99 != 0},
		given{"min", d.Min != 0}, given{"max", d.Max != 0}, given{"mean", d.Mean != 0})
	switch {
	case err != nil:
		return err
	case dist == Exponential && d.Mean == 0:
		return settings.Errorf("mean", "an exponential distribution needs a mean above zero")
	case dist == Normal && d.Mean == 0 && d.SD == 0:
		return settings.Errorf("mean", "a normal distribution needs mean and sd")
	case dist == Lognormal && (d.P50 == 0 || d.P99 == 0):
		return settings.Errorf("p50", "a lognormal distribution needs p50 and p99 above zero")
	case dist == Lognormal && d.P99 < d.P50:
		return settings.Errorf("p99", "p99 must be at least p50, which is %v", d.P50)
	case dist == Uniform && (d.Max == 0 || d.Max < d.Min):
		return settings.Errorf("max", "a uniform distribution needs a max above zero and no less than min")
	}
	return nil
}

// Validate checks that a literal can stand in a header.
func (r *RetryAfter) Validate() error {
	if strings.ContainsFunc(r.Literal, unicode.IsControl) || r.Literal != strings.TrimSpace(r.Literal) || len(r.Literal) > 1000 {
		return settings.Errorf("literal", "a header's value is one line of at most 1000 bytes, with no space at either end")
	}
	return nil
}

// Validate checks that the limit and its tiers have the keys of their algorithm.
func (l *Limit) Validate() error {
	if err := l.checkSize(l.Size, ""); err != nil {
		return err
	}
	if l.Delay != 0 && l.Algorithm != LeakyBucket {
		return settings.Errorf("delay", "delay applies only to algorithm: leaky-bucket")
	}
	if len(l.Tiers) > 0 && !l.keyed() {
		return settings.Errorf("tiers", "tiers need per: ip, api-key, user or endpoint, to say what their keys are")
	}
	seen := map[uint64]int{}
	for i, tier := range l.Tiers {
		path := fmt.Sprintf("tiers.%d.", i)
		if err := l.checkSize(tier.over(l.Size), path); err != nil {
			return err
		}
		for j, key := range tier.Keys {
			if other, ok := seen[key.hash()]; ok && other != i {
				return settings.Errorf(fmt.Sprintf("%skeys.%d", path, j), "this key is in an earlier tier too")
			}
			seen[key.hash()] = i
		}
	}
	return nil
}

func (l *Limit) checkSize(s Size, path string) error {
	what := "algorithm: " + string(cmp.Or(l.Algorithm, TokenBucket))
	allowed := []string{path + "limit", path + "window"}
	if l.bucket() {
		allowed = []string{path + "rate", path + "burst"}
	} else if l.Algorithm == Concurrency {
		allowed = allowed[:1]
	}
	err := onlyKeys(what, allowed, given{path + "rate", s.Rate != 0}, given{path + "burst", s.Burst != nil},
		given{path + "limit", s.Limit != nil}, given{path + "window", s.Window != 0})
	switch {
	case l.bucket() && s.Rate == 0 && s.Limit != nil:
		return settings.Errorf(path+"limit", "limit goes with algorithm: fixed-window, sliding-window or concurrency; a bucket takes rate and burst")
	case err != nil:
		return err
	case !l.bucket() && s.Limit == nil:
		return settings.Errorf(path+"limit", "%s needs a limit, such as 100", what)
	case !l.bucket() && l.Algorithm != Concurrency && s.Window == 0:
		return settings.Errorf(path+"window", "%s needs a window above zero, such as 1m", what)
	case !l.bucket():
		return nil
	case !(s.Rate > 0):
		return settings.Errorf(path+"rate", "%s needs a rate above zero, such as 100/s", what)
	case l.atOnce(s) == 0:
		return settings.Errorf(path+"burst", "a token bucket with burst: 0 admits nothing; for no burst, write 1")
	case float64(l.atOnce(s))/s.Rate > longest.Seconds():
		return settings.Errorf(path+"rate", "at this rate the bucket would take over 20 years to fill")
	}
	return nil
}

var kindKeys = map[Kind][]string{
	Outage:       {"mode", "status", "retry_after"},
	Status:       {"status", "retry_after"},
	Slowdown:     {"factor", "extra"},
	Dribble:      {"over"},
	LostResponse: {"mode", "status", "retry_after"},
}

// Validate checks the fault's times, and that it has the keys of its kind.
func (f *Fault) Validate() error {
	response := []given{{"status", f.Status != 0}, {"retry_after", f.RetryAfter != nil}}
	err := onlyKeys("kind: "+string(f.Kind), kindKeys[f.Kind], append(response,
		given{"mode", f.Mode != AutoMode && f.Mode != ""}, given{"factor", f.Factor != 0},
		given{"extra", f.Extra != nil}, given{"over", f.Over != 0})...)
	if mode := f.mode(); err == nil && mode != AsStatus {
		err = onlyKeys("mode: "+string(mode), nil, response...)
	}
	if err == nil && f.ClosesPort() {
		err = onlyKeys("mode: "+string(f.Mode)+", where the provider sees no attempt to choose from", nil,
			given{"share", f.Share != nil}, given{"only", f.Only == Reads || f.Only == Writes},
			given{"first", f.First != nil}, given{"after", f.After != 0})
	}
	switch {
	case err != nil:
		return err
	case f.Kind == "":
		return settings.Errorf("kind", "a fault needs a kind")
	case f.Kind == Status && f.Status == 0:
		return settings.Errorf("status", "kind: status needs a status, such as 429")
	case f.Kind == Slowdown && f.Factor == 0 && f.Extra == nil:
		return settings.Errorf("factor", "a slowdown needs a factor, such as 10, or an extra time, such as 2s")
	case f.Kind == Dribble && f.Over == 0:
		return settings.Errorf("over", "a dribble needs over, the time that the body takes, such as 5s")
	case f.Kind == LostResponse && f.ClosesPort():
		return settings.Errorf("mode", "a response is lost by reset, silent or status; %s is for an outage", f.Mode)
	case f.Kind == LostResponse && f.Status != 0 && f.Status < 400:
		return settings.Errorf("status", "the status of a lost response must be from 400 to 599")
	}
	return f.checkTimes()
}

func (f *Fault) checkTimes() error {
	switch {
	case f.end() <= f.From:
		return settings.Errorf("to", "to must be after from, which is %v", f.From)
	case f.Every == 0 && f.For > 0:
		return settings.Errorf("for", "for goes with every, to make a fault flap; end a single one with to")
	case f.Every > 0 && (f.For == 0 || f.For >= f.Every):
		return settings.Errorf("for", "a fault that flaps needs for, above zero and shorter than every")
	}
	return nil
}
