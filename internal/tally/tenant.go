package tally

import (
	"slices"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/scenarios"
)

// Tenant says how the strategy under test, or a bystander's, takes its arrivals.
type Tenant struct {
	instances int
	// Shares says that a layer may give one call's answer to another.
	Shares     bool
	normalises bool // e-mail addresses
}

// NewTenant returns the tenant of a resolved strategy.
func NewTenant(s client.Strategy) Tenant {
	traits := s.Traits()
	return Tenant{instances: s.Instances, Shares: traits.Shares, normalises: slices.Contains(traits.Normalise, "email")}
}

// Instance returns which of the strategy's instances makes a call.
func (t *Tenant) Instance(a *scenarios.Arrival) int { return a.Instance(t.instances) }

// ShareKey returns the key of the calls that may share an answer, or "" if none do.
func (t *Tenant) ShareKey(a *scenarios.Arrival) string {
	if !t.Shares {
		return ""
	}
	return a.ShareKey(t.normalises)
}
