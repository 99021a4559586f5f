package client

import "cmp"

// Custom puts a [Layer] of your own in a stack.
type Custom struct {
	// Name stands for the layer in events, refusals and descriptions.
	Name string
	// New makes the layer for one instance. Runs may call it concurrently.
	New func() Layer
	// Traits says what the layer may do. If it is nil, the layer is assumed to keep
	// state, share answers, detach work and make unlimited attempts.
	Traits *Traits
}

func (c *Custom) traits() Traits {
	if c.Traits == nil {
		return Traits{KeepsState: true, Shares: true, Detaches: true, MostAttempts: Unlimited}
	}
	return *c.Traits
}

func (c *Custom) factory() func() Layer { return c.New }

func (c *Custom) describe() string { return cmp.Or(c.Name, "custom") }
