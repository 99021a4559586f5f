package client

import (
	"reflect"
	"strings"

	"github.com/herdlab/herdlab/internal/settings"
)

// LayerConfig is one entry of a stack. Exactly one of its fields is set. The
// fields are the only list of the layers that there are.
type LayerConfig struct {
	Retry       *Retry       `yaml:"retry" doc:"Try again after a failure."`
	Timeout     *Timeout     `yaml:"timeout" doc:"Limit the time that the layers inside may take."`
	Breaker     *Breaker     `yaml:"breaker" doc:"Refuse calls for a while once the provider seems to be down."`
	Reconnect   *Reconnect   `yaml:"reconnect" doc:"Refuse calls after a failure to connect, for a wait that grows, as a gRPC channel does."`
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

// layerSettings is what the type of each field of LayerConfig implements. Package
// settings also calls its SetDefaults, and its Validate if it has one.
type layerSettings interface {
	traits() Traits
	// factory returns a function that makes the layer of one instance. It is called
	// once for each engine, on settings that are valid.
	factory() func() Layer
	// describe says what the layer does, as a phrase of [Strategy.Describe].
	describe() string
}

// namedSettings is a field of LayerConfig that is set.
type namedSettings struct {
	name string
	layerSettings
}

// setFields returns the fields that are set. A valid entry has exactly one.
func (l LayerConfig) setFields() []namedSettings {
	var set []namedSettings
	entry := reflect.ValueOf(l)
	for i := range entry.NumField() {
		if entry.Field(i).IsNil() {
			continue
		}
		field := namedSettings{entry.Type().Field(i).Tag.Get("yaml"), entry.Field(i).Interface().(layerSettings)}
		if field.name == "-" {
			field.name = field.describe() // a custom layer has no key
		}
		set = append(set, field)
	}
	return set
}

func (l LayerConfig) traits() Traits {
	if set := l.setFields(); len(set) > 0 {
		return set[0].traits()
	}
	return Traits{}
}

// Validate checks that the entry is exactly one layer, with no zero where none is allowed.
func (l *LayerConfig) Validate() error {
	var names []string
	for _, field := range l.setFields() {
		names = append(names, field.name)
	}
	switch {
	case len(names) == 0:
		return settings.Errorf("", "an entry of layers must name a layer, such as retry or timeout")
	case len(names) > 1:
		return settings.Errorf(names[1], "one entry holds %s; start each layer with its own dash, as their order matters",
			strings.Join(names, " and "))
	case l.Custom != nil && l.Custom.New == nil:
		return settings.Errorf("", "the custom layer %q has no New function", names[0])
	}
	return refuseZeros(reflect.ValueOf(withDefaults(l)), "")
}
