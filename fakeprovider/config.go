package fakeprovider

import (
	"slices"
	"time"

	"github.com/herdlab/herdlab/internal/settings"
)

// Unlimited is the value of Config.Workers and Config.Queue for no limit.
const Unlimited = -1

// Config describes a provider. It is the provider block of a scenario file.
// In Go, start from DefaultConfig.
type Config struct {
	Latency       Delay         `yaml:"latency" doc:"How long a worker spends on one attempt: a duration or a distribution."`
	Network       *Delay        `yaml:"network" doc:"One-way network delay, drawn afresh each way. Without it a simulation uses 0.5ms and a live run adds nothing."`
	Workers       int           `yaml:"workers" words:"unlimited=-1" min:"1" doc:"How many attempts are served at once."`
	Queue         int           `yaml:"queue" words:"unlimited=-1" doc:"How many attempts may wait for a worker, first in first out; the rest get 503."`
	Limits        []Limit       `yaml:"limits" doc:"Rate and concurrency limits. An attempt must pass them all, and a rejected one is charged to none."`
	Replicas      int           `yaml:"replicas" min:"1" max:"1000" doc:"How many replicas the attempts are spread over at random, for limits with counter: per-replica."`
	RetryAfter    RetryAfter    `yaml:"retry_after" doc:"The Retry-After of an attempt that a limit rejects and of an injected 429: computed, none or a duration."`
	Headers       string        `yaml:"headers" enum:"x-ratelimit,x-ratelimit-epoch,ietf-06,ietf-07,ietf-08,ietf-12,none" doc:"Which rate-limit headers responses carry."`
	Faults        []Fault       `yaml:"faults" doc:"What goes wrong, and when."`
	Answers       Answers       `yaml:"answers" doc:"The mix of answers to reads; the rest are valid."`
	Congestion    *Congestion   `yaml:"congestion" doc:"Makes latency grow with the number of attempts in service or queued."`
	RejectionCost time.Duration `yaml:"rejection_cost" max:"1h" doc:"Worker time spent on each attempt that a limit or a full queue rejects, ahead of queued work."`
	DropAbandoned bool          `yaml:"drop_abandoned" doc:"Stop work on an attempt once its client has given up."`
	Idempotency   Idempotency   `yaml:"idempotency" doc:"How writes treat the Idempotency-Key header: optional, required or ignored."`
	Contention    bool          `yaml:"contention" doc:"Fail a write with 409 if another write committed while it was being served."`
}

// DefaultConfig returns a healthy provider that answers in 20 ms.
func DefaultConfig() Config {
	c := Config{
		Latency:  Delay{Dist: Fixed, Mean: 20 * time.Millisecond},
		Workers:  Unlimited,
		Queue:    Unlimited,
		Replicas: 1,
		Headers:  XRateLimit,
	}
	c.RetryAfter.SetDefaults()
	c.Idempotency.SetDefaults()
	return c
}

// SetDefaults makes c the DefaultConfig.
func (c *Config) SetDefaults() { *c = DefaultConfig() }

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

// ClosesPort reports whether some fault stops connections from being made.
func (c *Config) ClosesPort() bool {
	return slices.ContainsFunc(c.Faults, func(f Fault) bool { return f.ClosesPort() })
}

// HangsConnects reports whether some fault makes connecting hang.
func (c *Config) HangsConnects() bool {
	return slices.ContainsFunc(c.Faults, func(f Fault) bool { return f.Mode == Unreachable })
}

// SendsDates reports whether some header names a time of day. Those fall on whole
// seconds, so a live run matches a simulation only if its timeline starts on one.
func (c *Config) SendsDates() bool {
	return c.Headers == XRateLimitEpoch || c.RetryAfter.isDate() ||
		slices.ContainsFunc(c.Faults, func(f Fault) bool { return f.RetryAfter != nil && f.RetryAfter.isDate() })
}

// Answers is the mix of answers that reads get.
type Answers struct {
	Invalid float64 `yaml:"invalid" unit:"share" doc:"Share of addresses that are invalid. One address always gets the same verdict."`
	Unknown float64 `yaml:"unknown" unit:"share" doc:"Share of attempts answered unknown, which a later attempt may settle."`
}

// Congestion multiplies service time by 1 + Growth for each attempt beyond
// Above that is in service or queued when service starts.
type Congestion struct {
	Above  int     `yaml:"above" doc:"Up to this many attempts in service or queued, latency is as configured."`
	Growth float64 `yaml:"growth" unit:"share" doc:"What each further attempt adds, as a share of the configured latency."`
	Max    float64 `yaml:"max" min:"1" max:"1000" doc:"The most that latency is multiplied by."`
}

// SetDefaults adds 1% for each attempt beyond the first, up to 100 times.
func (c *Congestion) SetDefaults() { *c = Congestion{Above: 1, Growth: 0.01, Max: 100} }

func (c *Congestion) factor(load int) float64 {
	return min(1+c.Growth*float64(max(0, load-c.Above)), max(1, c.Max))
}
