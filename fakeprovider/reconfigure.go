package fakeprovider

import (
	"reflect"
	"time"
)

// Config returns the Config in force. Its slices and pointers are shared with
// the provider: replace them, and do not write through them.
func (p *Provider) Config() Config { return p.cfg }

// Reconfigure replaces the Config while attempts are in hand. Limits keep
// their counts if none of them changed, and a fault that did not change keeps
// its place in its script. Service that has begun takes the time it drew.
// Stalled attempts look at the faults again at the next Advance.
func (p *Provider) Reconfigure(now time.Duration, cfg Config) {
	p.now = now
	old, limits, faults := p.cfg, p.limits, p.faults
	p.configure(cfg)
	if reflect.DeepEqual(old.Limits, cfg.Limits) && old.Replicas == cfg.Replicas && old.Headers == cfg.Headers {
		p.limits = limits
	}
	p.faults.stalls.inherit(&faults.stalls)
	p.faults.other.inherit(&faults.other)
	p.unstall()
	p.dispatch()
}

// Restart puts the start of the timeline at zero, which may lie before or
// after now. No fault is on before it. Limits and scripts start afresh;
// idempotency records and the ledger are kept.
func (p *Provider) Restart(now, zero time.Duration) {
	p.now, p.zero = now, zero
	p.configure(p.cfg)
	p.unstall()
}

func (p *Provider) configure(cfg Config) {
	p.cfg, p.retryAfter = cfg, new(cfg.RetryAfter)
	p.latency, p.network = newSampler(cfg.Latency), newSampler(Delay{Mean: p.opts.Network})
	if cfg.Network != nil {
		p.network = newSampler(*cfg.Network)
	}
	p.limits, p.faults = newLimiters(&cfg), newFaults(cfg.Faults)
}

func (s *schedule) inherit(old *schedule) {
	for _, f := range s.all {
		for _, was := range old.all {
			if (f.After > 0 || f.First != nil) && reflect.DeepEqual(f.Fault, was.Fault) {
				f.seen = was.seen
			}
		}
	}
}

// unstall makes every stalled attempt due now, in the order it was due before.
func (p *Provider) unstall() {
	var held []*Attempt
	for !p.held.empty() {
		held = append(held, p.held.pop())
	}
	for _, a := range held {
		if a.stage == stalled {
			a.at = p.now
		}
		p.held.add(a, a.stage, a.at)
	}
}
