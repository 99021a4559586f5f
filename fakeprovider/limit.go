package fakeprovider

import (
	"cmp"
	"math"
	"time"
)

// Algorithm is a way to count attempts against a limit.
type Algorithm string

// The algorithms.
const (
	TokenBucket   Algorithm = "token-bucket"
	LeakyBucket   Algorithm = "leaky-bucket"
	FixedWindow   Algorithm = "fixed-window"
	SlidingWindow Algorithm = "sliding-window"
	Concurrency   Algorithm = "concurrency"
)

// Scope is what a limit counts by.
type Scope string

// The scopes.
const (
	Global      Scope = "global"
	PerIP       Scope = "ip"
	PerAPIKey   Scope = "api-key"
	PerUser     Scope = "user"
	PerEndpoint Scope = "endpoint"
)

// Counter says whether replicas count together.
type Counter string

// The ways to count.
const (
	Shared     Counter = "shared"
	PerReplica Counter = "per-replica"
)

// Traffic selects reads, writes or both.
type Traffic string

// The selections.
const (
	All    Traffic = "all"
	Reads  Traffic = "reads"
	Writes Traffic = "writes"
)

func (t Traffic) includes(a *Attempt) bool {
	if a.Write {
		return t != Reads
	}
	return t != Writes
}

// NoDelay is the Limit.Delay of a leaky bucket that holds nothing back.
const NoDelay = -1

// Limit is one rate or concurrency limit.
type Limit struct {
	Name      string    `yaml:"name" doc:"Its name in reports and in the IETF headers."`
	Algorithm Algorithm `yaml:"algorithm" enum:"token-bucket,leaky-bucket,fixed-window,sliding-window,concurrency" doc:"How attempts are counted."`
	Size
	Delay   int     `yaml:"delay" words:"nodelay=-1" max:"1000000000" doc:"Leaky bucket: how many attempts of the burst pass without being held, like nginx's delay; nodelay holds none."`
	Per     Scope   `yaml:"per" enum:"global,ip,api-key,user,endpoint" doc:"Keep one count for everyone, or one for each IP address, API key, user or endpoint."`
	Tiers   []Tier  `yaml:"tiers" doc:"Other sizes for some keys. Every key still has its own count."`
	Only    Traffic `yaml:"only" enum:"all,reads,writes" doc:"Count only reads, or only writes."`
	Counter Counter `yaml:"counter" enum:"shared,per-replica" doc:"Whether the provider's replicas share one count or each keep their own."`
	Status  int     `yaml:"status" min:"400" max:"599" doc:"The status of a rejection."`
}

// SetDefaults makes l a global token bucket that rejects with 429.
func (l *Limit) SetDefaults() {
	*l = Limit{Algorithm: TokenBucket, Per: Global, Only: All, Counter: Shared, Status: statusTooMany}
}

// BoundsRate reports whether the limit counts attempts over time, and not those in progress.
func (l Limit) BoundsRate() bool { return l.Algorithm != Concurrency }

// Size is how much a limit allows. Buckets take Rate and Burst, windows take
// Limit and Window, and concurrency takes Limit.
type Size struct {
	Rate   float64       `yaml:"rate" unit:"rate" max:"10000000/s" doc:"Buckets: the sustained rate."`
	Burst  *int          `yaml:"burst" max:"1000000000" doc:"Token bucket: its capacity, by default one second of the rate. Leaky bucket: how many attempts may wait, by default 0."`
	Limit  *int          `yaml:"limit" max:"1000000000" doc:"Windows: attempts in one window. Concurrency: attempts in progress at once."`
	Window time.Duration `yaml:"window" doc:"Windows: the length of the window."`
}

// Tier gives some keys of a limit another size.
type Tier struct {
	Name string `yaml:"name" doc:"Its name in reports and in the IETF headers."`
	Keys []Key  `yaml:"keys" required:"true" doc:"The IP addresses, API keys, users or endpoint paths in this tier."`
	Size
}

// over returns s with what it leaves out taken from base.
func (s Size) over(base Size) Size {
	if s.Rate == 0 {
		s.Rate = base.Rate
	}
	if s.Burst == nil {
		s.Burst = base.Burst
	}
	if s.Limit == nil {
		s.Limit = base.Limit
	}
	if s.Window == 0 {
		s.Window = base.Window
	}
	return s
}

func (l *Limit) bucket() bool {
	return l.Algorithm == TokenBucket || l.Algorithm == LeakyBucket || l.Algorithm == ""
}

func (l *Limit) status() int { return cmp.Or(l.Status, statusTooMany) }

func (l *Limit) keyed() bool { return l.Per != Global && l.Per != "" }

// atOnce returns how many attempts a fresh counter of this size admits at one instant.
func (l *Limit) atOnce(s Size) int {
	switch {
	case !l.bucket():
		return *s.Limit
	case l.Algorithm == LeakyBucket && s.Burst == nil:
		return 1
	case l.Algorithm == LeakyBucket:
		return *s.Burst + 1
	case s.Burst == nil:
		return int(math.Ceil(s.Rate))
	}
	return *s.Burst
}
