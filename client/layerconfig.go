package client

import (
	"cmp"
	"strings"

	"github.com/herdlab/herdlab/internal/settings"
)

// LayerConfig is one entry of a stack. Exactly one of its fields is set.
type LayerConfig struct {
	Retry       *Retry       `yaml:"retry" doc:"Try again after a failure."`
	Timeout     *Timeout     `yaml:"timeout" doc:"Limit the time that the layers inside may take."`
	Breaker     *Breaker     `yaml:"breaker" doc:"Refuse calls for a while once the provider seems to be down."`
	Throttle    *Throttle    `yaml:"throttle" doc:"Refuse a share of calls that grows as the provider accepts fewer."`
	RateLimit   *RateLimit   `yaml:"rate_limit" doc:"Pace calls to a rate, or to the provider's rate-limit headers."`
	Bulkhead    *Bulkhead    `yaml:"bulkhead" doc:"Limit how many calls are in progress at once."`
	Hedge       *Hedge       `yaml:"hedge" doc:"Send a read again while it is slow, and take the first answer."`
	Cache       *Cache       `yaml:"cache" doc:"Keep answers to reads for a while."`
	Dedupe      *Dedupe      `yaml:"dedupe" doc:"Let equal reads in flight share one answer."`
	Idempotency *Idempotency `yaml:"idempotency" doc:"Give each write an idempotency key that the retries inside keep."`
	Fallback    *Fallback    `yaml:"fallback" doc:"Give a degraded answer when the provider cannot be had."`
	// Custom is a layer of your own, which only Go can give.
	Custom *Custom `yaml:"-"`
}

// policy is what the settings of every layer can do.
type policy interface {
	plan() plan
	describe() string
}

// each visits the fields that are set.
func (l LayerConfig) each(visit func(name string, p policy)) {
	for _, field := range [...]struct {
		name string
		set  bool
		policy
	}{
		{"retry", l.Retry != nil, l.Retry},
		{"timeout", l.Timeout != nil, l.Timeout},
		{"breaker", l.Breaker != nil, l.Breaker},
		{"throttle", l.Throttle != nil, l.Throttle},
		{"rate_limit", l.RateLimit != nil, l.RateLimit},
		{"bulkhead", l.Bulkhead != nil, l.Bulkhead},
		{"hedge", l.Hedge != nil, l.Hedge},
		{"cache", l.Cache != nil, l.Cache},
		{"dedupe", l.Dedupe != nil, l.Dedupe},
		{"idempotency", l.Idempotency != nil, l.Idempotency},
		{"fallback", l.Fallback != nil, l.Fallback},
	} {
		if field.set {
			visit(field.name, field.policy)
		}
	}
	if l.Custom != nil {
		visit(l.Custom.describe(), l.Custom)
	}
}

func (l LayerConfig) policy() (name string, p policy) {
	l.each(func(n string, found policy) { name, p = n, found })
	return name, p
}

// Name returns the layer's key in YAML, such as "retry", or a custom layer's name.
func (l LayerConfig) Name() string {
	name, _ := l.policy()
	return name
}

// Validate checks that the entry is exactly one layer.
func (l *LayerConfig) Validate() error {
	var names []string
	l.each(func(name string, _ policy) { names = append(names, name) })
	switch {
	case len(names) == 0:
		return settings.Errorf("", "an entry of layers must name a layer, such as retry or timeout")
	case len(names) > 1:
		return settings.Errorf(names[1], "one entry holds %s; start each layer with its own dash, as their order matters",
			strings.Join(names, " and "))
	case l.Custom != nil && l.Custom.New == nil:
		return settings.Errorf("", "the custom layer %q has no New function", names[0])
	}
	return nil
}

// Custom puts a [Layer] of your own in a stack.
type Custom struct {
	// Name stands for the layer in events, refusals and descriptions.
	Name string
	// New makes the layer for one instance. Runs may call it concurrently.
	New func() Layer
}

func (c *Custom) plan() plan { return plan{create: c.New} }

func (c *Custom) describe() string { return cmp.Or(c.Name, "custom") }
