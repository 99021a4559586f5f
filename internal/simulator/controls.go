package simulator

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/internal/schema"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// Controls simulates the controls of one seed, as they are asked for. Those without
// retries serve every row of a run. It is safe for concurrent use.
type Controls struct {
	ctx      context.Context
	scenario *scenarios.Scenario
	seed     uint64

	mu        sync.Mutex
	noRetries map[noRetries]*schema.Success
}

// noRetries describes a control that makes one attempt for each call.
type noRetries struct {
	timeout   time.Duration
	disturbed bool
}

// NewControls returns the controls of a seed. Once ctx has ended, none can be played.
func NewControls(ctx context.Context, s *scenarios.Scenario, seed uint64) *Controls {
	return &Controls{ctx: ctx, scenario: s, seed: seed, noRetries: map[noRetries]*schema.Success{}}
}

// Of returns the controls for a resolved strategy, or for a real client if that is nil.
func (c *Controls) Of(stack *client.Strategy) schema.Controls { return rowControls{c, stack} }

type rowControls struct {
	*Controls
	stack *client.Strategy
}

// Undisturbed cannot play a real client. One that waits until the deadline and never
// retries stands in for it.
func (c rowControls) Undisturbed() *schema.Success {
	if c.stack == nil {
		return c.withoutRetries(noRetries{timeout: c.scenario.Deadline})
	}
	return c.play(undisturbed(c.scenario), *c.stack)
}

func (c rowControls) NoRetries() *schema.Success {
	return c.withoutRetries(noRetries{timeout: c.timeout(), disturbed: true})
}

func (c rowControls) Neither() *schema.Success {
	return c.withoutRetries(noRetries{timeout: c.timeout()})
}

// timeout returns how long the row waits for one attempt, as far as that is known.
func (c rowControls) timeout() time.Duration {
	if c.stack == nil {
		return c.scenario.Client.Timeout
	}
	shortest := c.scenario.Deadline
	for _, layer := range c.stack.Layers {
		if t := layer.Timeout; t != nil && t.After > 0 {
			shortest = min(shortest, t.After)
		}
	}
	return shortest
}

func (c *Controls) withoutRetries(control noRetries) *schema.Success {
	c.mu.Lock()
	defer c.mu.Unlock()
	success, played := c.noRetries[control]
	if played {
		return success
	}
	s := c.scenario
	if !control.disturbed {
		s = undisturbed(s)
	}
	success = c.play(s, client.Strategy{Name: "control", Layers: []client.LayerConfig{{Timeout: &client.Timeout{After: control.timeout}}}})
	c.noRetries[control] = success
	return success
}

func (c *Controls) play(s *scenarios.Scenario, stack client.Strategy) *schema.Success {
	description := results.Scenario{Duration: s.Duration, Deadline: s.Deadline}
	record, err := Run(c.ctx, s, &description, stack, results.Options{Seed: c.seed}, nil)
	if err != nil { // it was interrupted, or ran away
		return nil
	}
	return recorder.SuccessOf(&record.Timeline)
}

// undisturbed returns s without the streams and faults that have a window in its record.
// Each keeps its place in its list, from which the others' random draws derive.
func undisturbed(s *scenarios.Scenario) *scenarios.Scenario {
	calm := *s
	calm.Traffic, calm.Provider.Faults = slices.Clone(s.Traffic), slices.Clone(s.Provider.Faults)
	disturbs := func(traffic []scenarios.Stream, faults []fakeprovider.Fault) bool {
		alone := *s
		alone.Traffic, alone.Provider.Faults = traffic, faults
		return len(alone.Record().Windows) > 0
	}
	for i, stream := range s.Traffic {
		if disturbs(s.Traffic[i:i+1], nil) {
			calm.Traffic[i] = scenarios.Stream{Name: stream.Name, Bystander: stream.Bystander, Burst: new(0)}
		}
	}
	for i := range s.Provider.Faults {
		if f := &calm.Provider.Faults[i]; disturbs(nil, s.Provider.Faults[i:i+1]) {
			f.From, f.To = 2*s.Horizon(), nil
		}
	}
	return &calm
}
