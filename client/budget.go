package client

import (
	"time"

	"github.com/herdlab/herdlab/internal/settings"
)

// Budget limits an instance's retries to a share of its calls, so that they
// cannot multiply the load on a provider that is already failing. First attempts
// always go.
type Budget struct {
	Ratio   float64 `yaml:"ratio" short:"true" unit:"share" doc:"The retries that each call earns."`
	Burst   float64 `yaml:"burst" doc:"The most tokens that can be saved up, and the number at the start. A retry needs more than one, and takes one."`
	Reserve float64 `yaml:"reserve" unit:"rate" doc:"Tokens earned with time alone, so that a quiet instance can still retry."`
	Rule    string  `yaml:"rule" enum:"calls,successes,grpc,aws,concurrent" doc:"How tokens are earned and spent: by calls, by successes, as gRPC's throttle, as the AWS SDK's quota, or as Envoy's limit on retries in progress."`

	origin
}

// SetDefaults allows one retry for ten calls, and starts with ten tokens.
func (c *Budget) SetDefaults() {
	*c = Budget{origin: fromDefaults, Ratio: 0.1, Burst: 10, Rule: "calls"}
}

// Validate refuses a bucket too small ever to allow a retry.
func (c *Budget) Validate() error {
	c = withDefaults(c)
	if c.Rule != "concurrent" && c.Burst <= 1 {
		return settings.Errorf("burst", "must be more than 1, since a retry needs more than one token")
	}
	return nil
}

func (c *Budget) describe(text *phrases) {
	switch c.Rule {
	case "aws":
		text.add("within a quota of %g tokens", c.Burst)
	case "grpc":
		text.add("throttled below half of %g tokens", c.Burst)
	case "concurrent":
		text.add("%g retries at a time", c.Burst)
		text.addIf(c.Ratio > 0, "or %v of calls in progress if more", percent(c.Ratio))
	default:
		text.add("within a budget of %v of %s", percent(c.Ratio), c.Rule)
	}
}

// What a retry takes from the AWS SDK's quota.
const (
	awsRetryCost     = 14
	awsThrottledCost = 5
)

// budget is one instance's balance.
type budget struct {
	*Budget
	tokens         float64
	refilled       time.Duration // when the reserve was last added
	calls, retries int           // in progress
}

func (b *budget) earn(tokens float64) { b.tokens = min(b.Burst, b.tokens+tokens) }

func (b *budget) startCall() {
	b.calls++
	if b.Rule == "calls" {
		b.earn(b.Ratio)
	}
}

// observe accounts for the reply to a try.
func (b *budget) observe(call *retryCall, r *Reply, retryable bool) {
	switch {
	case b.Rule == "grpc" && retryable:
		b.tokens = max(0, b.tokens-1)
	case !r.OK(): // only a success earns tokens
	case b.Rule == "aws":
		b.earn(max(1, call.budgetCost))
	case b.Rule == "grpc", b.Rule == "successes":
		b.earn(b.Ratio)
	}
	b.endRetry(call)
}

// spend pays for a retry after r, if it can.
func (b *budget) spend(now time.Duration, call *retryCall, r *Reply) bool {
	b.earn(b.Reserve * (now - b.refilled).Seconds())
	b.refilled = now
	cost := 1.0
	allowed := b.tokens > 1
	switch b.Rule {
	case "grpc":
		return b.tokens > b.Burst/2
	case "concurrent":
		allowed = float64(b.retries+1) <= max(b.Burst, b.Ratio*float64(b.calls))
	case "aws":
		cost = awsRetryCost
		if r.Status == 429 {
			cost = awsThrottledCost
		}
		allowed = b.tokens >= cost
	}
	if allowed {
		b.tokens -= cost
		b.retries++
		call.budgetCost = cost
	}
	return allowed
}

func (b *budget) endRetry(call *retryCall) {
	if call.budgetCost > 0 {
		b.retries--
		call.budgetCost = 0
	}
}

func (b *budget) endCall(call *retryCall) {
	b.endRetry(call)
	b.calls--
}
