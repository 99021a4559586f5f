package client

import (
	"reflect"
	"testing"
)

func TestTraitsOfStacks(t *testing.T) {
	for stack, want := range map[string]Traits{
		"[idempotency, timeout: {connect: 1s}]":  {MostAttempts: 1},
		"[retry: 3, retry: 2, timeout: 1s]":      {MostAttempts: 6},
		"[retry: unlimited, retry: 2]":           {MostAttempts: Unlimited},
		"[retry: 4000000000, retry: 4000000000]": {MostAttempts: Unlimited},
		"[retry: {budget: 10%}]":                 {KeepsState: true, MostAttempts: 4},
		"[breaker]":                              {KeepsState: true, MostAttempts: 1},
		"[throttle]":                             {KeepsState: true, MostAttempts: 1},
		"[bulkhead]":                             {KeepsState: true, MostAttempts: 1},
		"[rate_limit: 1/s]":                      {KeepsState: true, MostAttempts: 1},
		"[hedge]":                                {Shares: true, Detaches: true, MostAttempts: 2},
		"[hedge: {budget: 5%}]":                  {KeepsState: true, Shares: true, Detaches: true, MostAttempts: 2},
		"[cache]":                                {KeepsState: true, Shares: true, MostAttempts: 1},
		"[fallback]":                             {Detaches: true, MostAttempts: 1},
		"[fallback: {recheck: {attempts: 5}}]":   {KeepsState: true, Detaches: true, MostAttempts: 6},

		"[fallback: {recheck: {attempts: unlimited}}]": {KeepsState: true, Detaches: true, MostAttempts: Unlimited},
		"[cache: {normalise: [b, c]}, dedupe: {normalise: [b, a]}]": {
			KeepsState: true, Shares: true, Detaches: true, MostAttempts: 1, Normalise: []string{"a", "b", "c"},
		},
	} {
		if got := mustParse(t, stack).Traits(); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, want %+v", stack, got, want)
		}
	}
}

func TestTraitsOfCustomLayers(t *testing.T) {
	for _, c := range []struct {
		declared *Traits
		want     Traits
		made     int // layers, for three instances
	}{
		{nil, Traits{KeepsState: true, Shares: true, Detaches: true, MostAttempts: Unlimited}, 3},
		{&Traits{}, Traits{MostAttempts: 4}, 1},
		{&Traits{KeepsState: true, MostAttempts: 2}, Traits{KeepsState: true, MostAttempts: 8}, 3},
	} {
		made := 0
		custom := &Custom{Traits: c.declared, New: func() Layer {
			made++
			return Passthrough{}
		}}
		s := Strategy{Layers: []LayerConfig{{Retry: Default[Retry]()}, {Custom: custom}}}
		e, err := NewEngine(s, 1, new(quiet))
		if err != nil {
			t.Fatal(err)
		}
		for instance := range 3 {
			e.Submit(0, &Call{Instance: instance})
		}
		if got := s.Traits(); !reflect.DeepEqual(got, c.want) || made != c.made {
			t.Errorf("declared %+v: %+v and %d layers, want %+v and %d", c.declared, got, made, c.want, c.made)
		}
	}
}
