// Package shard divides a run between processes that never talk to each other,
// and joins what they saved. Scheduling them is left to Kubernetes, GNU parallel
// or a CI matrix.
package shard

import (
	"fmt"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/internal/schema"
	"github.com/herdlab/herdlab/scenarios"
)

// Seeds returns a shard's part of a simulation's seeds. Each gets a block of them,
// in order, which is what lets merged shards equal the undivided run.
func Seeds(s schema.Shard, seeds []uint64) ([]uint64, error) {
	if s.Count > len(seeds) {
		return nil, fmt.Errorf("a simulation divides by seed, so %d shards need at least --seeds %[1]d, not %d", s.Count, len(seeds))
	}
	return seeds[s.Index*len(seeds)/s.Count : (s.Index+1)*len(seeds)/s.Count], nil
}

// Division says which of so many live shards sends each call. Every shard works
// out all the arrivals and sends its own, so together they send each one once.
type Division struct {
	count int
	// instances holds, by tenant, how many instances must each stay in one shard,
	// or 0 if its strategy keeps no state between calls.
	instances []int
}

// Divide returns the division for the given tenants, as Scenario.Tenants lists
// them. With none, as for a real app, it is by call.
func Divide(count int, tenants ...client.Strategy) Division {
	d := Division{count: count, instances: make([]int, len(tenants))}
	for i, tenant := range tenants {
		if tenant.Traits().KeepsState {
			d.instances[i] = max(tenant.Instances, 1)
		}
	}
	return d
}

// Of returns the index of the shard that sends a call. A closed-loop client's calls
// all go to one shard, as do a call and its repeat.
func (d Division) Of(a *scenarios.Arrival) int {
	if a.Tenant < len(d.instances) && d.instances[a.Tenant] > 0 {
		return a.Instance(d.instances[a.Tenant]) % d.count
	}
	return a.Instance(d.count)
}

// Busy returns how many of the shards get calls of the strategy under test.
func (d Division) Busy() int {
	if len(d.instances) > 0 && d.instances[0] > 0 {
		return min(d.instances[0], d.count)
	}
	return d.count
}
