package client

import (
	"cmp"
	"math"
	"slices"
)

// Traits say what a layer, or a whole stack, may do with a call. The zero value
// describes a layer that treats each call on its own and sends it at most once.
type Traits struct {
	// KeepsState means that what happens to a call can depend on the instance's
	// other calls. Without it one [Layer] value serves every instance, and an
	// instance's calls may be divided between shards.
	KeepsState bool
	// Shares means that [Call.Share] is read. Without it a driver need not build one.
	Shares bool
	// Detaches means that an attempt may run beside another of its call, or after
	// its caller has returned.
	Detaches bool
	// MostAttempts is the most attempts that are made of one, or [Unlimited]. Zero
	// counts as 1.
	MostAttempts int
	// Normalise lists the query parameters whose values a driver must trim and
	// lower-case when it builds [Call.Share].
	Normalise []string

	parallel int // the most attempts of one call that are in flight at once; zero counts as 1
}

// Traits returns the traits of the whole stack: it has each trait that any layer
// has, and its layers' attempts multiply. The strategy must be resolved.
func (s Strategy) Traits() Traits {
	all := Traits{MostAttempts: 1}
	for _, l := range s.Layers {
		t := l.traits()
		all.KeepsState = all.KeepsState || t.KeepsState
		all.Shares = all.Shares || t.Shares
		all.Detaches = all.Detaches || t.Detaches
		all.MostAttempts = multiplyAttempts(all.MostAttempts, cmp.Or(t.MostAttempts, 1))
		all.Normalise = append(all.Normalise, t.Normalise...)
	}
	slices.Sort(all.Normalise)
	all.Normalise = slices.Compact(all.Normalise)
	return all
}

// multiplyAttempts returns Unlimited if either count is, or if the product overflows.
func multiplyAttempts(a, b int) int {
	if a < 0 || b < 0 || a > math.MaxInt/b {
		return Unlimited
	}
	return a * b
}
