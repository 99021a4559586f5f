package recorder

import (
	"slices"

	"github.com/herdlab/herdlab/results"
)

// samples keeps the calls that were asked for, and some telling ones: for each
// outcome, the call that took the most attempts and the one that took longest.
type samples struct {
	kept             []results.Trace
	busiest, slowest results.PerOutcome[*results.Trace]
}

func (s *samples) offer(t *results.Trace, keep func(int64) bool) {
	if keep != nil && keep(t.Number) {
		s.kept = append(s.kept, clone(t))
	}
	if best := &s.busiest[t.Outcome]; *best == nil || t.Sent > (*best).Sent {
		overwrite(best, t)
	}
	if best := &s.slowest[t.Outcome]; *best == nil || t.Ended-t.Arrived > (*best).Ended-(*best).Arrived {
		overwrite(best, t)
	}
}

// overwrite copies t into *into, reusing its memory: under a growing queue,
// every call is the slowest yet.
func overwrite(into **results.Trace, t *results.Trace) {
	if *into == nil {
		*into = new(results.Trace)
	}
	old := **into
	**into = *t
	(*into).Attempts = append(old.Attempts[:0], t.Attempts...)
	(*into).Decisions = append(old.Decisions[:0], t.Decisions...)
}

func (s *samples) list() []results.Trace {
	all := slices.Clone(s.kept)
	for _, t := range append(s.busiest[:], s.slowest[:]...) {
		if t != nil {
			all = append(all, clone(t))
		}
	}
	return results.InOrder(all)
}
