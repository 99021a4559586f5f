package remote

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/scenarios"
)

// Check refuses a plan that could send a host beyond loopback more than its cap.
// Run calls it too.
func (p *Plan) Check() error {
	// The heaviest row is named, so that the cap which it asks for suits them all.
	rows := slices.Clone(p.rows)
	slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(b.mostAttempts, a.mostAttempts) })
	for _, r := range rows {
		for _, host := range r.Requests.Hosts {
			if err := p.checkHost(r, host); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Plan) checkHost(r *row, host *guard.Target) error {
	if host.Loopback {
		return nil
	}
	if math.IsInf(r.mostAttempts, 1) {
		return fmt.Errorf("%s: attempts are unlimited, so no cap could hold for %s; bound them", r.Record.Name, host.Addr())
	}
	p.measure()
	err := host.CheckRate(p.worstSecond(r))
	switch {
	case err == nil || r.mostAttempts == 1:
		return err
	case r.part.peaks > p.peak:
		return fmt.Errorf("%s, at up to %.0f attempts a call in each shard's busiest second: %w", r.Record.Name, r.mostAttempts, err)
	}
	return fmt.Errorf("%s, at up to %.0f attempts a call: %w", r.Record.Name, r.mostAttempts, err)
}

func (p *Plan) maxRate() float64 { return cmp.Or(p.options.Rules.MaxRate, guard.DefaultMaxRate) }

// worstSecond returns the most requests that the calls of any one second can become.
func (p *Plan) worstSecond(r *row) float64 { return max(p.peak, r.part.peaks) * r.mostAttempts }

// measure finds the most calls in any second, and in a whole trial.
func (p *Plan) measure() {
	if p.calls > 0 {
		return
	}
	const enough = 20_000_000 // calls, to judge a load that is over the cap in any case
	for _, seed := range p.run.Seeds {
		var calls int64
		times := func(yield func(time.Duration) bool) {
			for a := range p.arrivals(seed) {
				calls++
				if !yield(a.At) {
					return
				}
				if seconds := max(a.At.Seconds(), 1); calls > enough && float64(calls)/seconds > p.maxRate() {
					calls = int64(float64(calls) * max(p.scenario.Horizon().Seconds()/seconds, 1)) // an estimate
					return
				}
			}
		}
		p.peak = max(p.peak, guard.Peak(times))
		p.calls = max(p.calls, calls)
	}
}

// arrivals yields a seed's calls in the worst case: closing traffic runs to the
// horizon, and closed loops never wait for an answer.
func (p *Plan) arrivals(seed uint64) iter.Seq[scenarios.Arrival] {
	return func(yield func(scenarios.Arrival) bool) {
		for arrivals := p.scenario.Arrivals(seed); arrivals.Next() < p.scenario.Horizon(); {
			a := arrivals.Pop()
			arrivals.Done(&a, a.At)
			if !yield(a) {
				return
			}
		}
	}
}
