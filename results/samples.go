package results

import (
	"cmp"
	"slices"
)

// samples keeps the calls that were asked for, and some telling ones: for each
// outcome, the call that took the most attempts and the one that took longest.
type samples struct {
	kept             []Trace
	busiest, slowest PerOutcome[*Trace]
}

func (s *samples) offer(t *Trace, keep func(int64) bool) {
	if keep != nil && keep(t.Number) {
		s.kept = append(s.kept, t.clone())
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
func overwrite(into **Trace, t *Trace) {
	if *into == nil {
		*into = new(Trace)
	}
	old := **into
	**into = *t
	(*into).Attempts = append(old.Attempts[:0], t.Attempts...)
	(*into).Decisions = append(old.Decisions[:0], t.Decisions...)
}

func (s *samples) list() []Trace {
	all := slices.Clone(s.kept)
	for _, t := range append(s.busiest[:], s.slowest[:]...) {
		if t != nil {
			all = append(all, t.clone())
		}
	}
	return inOrder(all)
}

// Kept returns the calls of one seed that are kept whole, as samples or as examples
// of a finding, in order of number.
func (s *Strategy) Kept(seed uint64) []Trace {
	all := slices.Clone(s.Samples)
	for _, e := range s.Evidence {
		if e.Example != nil {
			all = append(all, *e.Example)
		}
	}
	return inOrder(slices.DeleteFunc(all, func(t Trace) bool { return t.Seed != seed }))
}

func inOrder(all []Trace) []Trace {
	slices.SortFunc(all, func(a, b Trace) int { return cmp.Compare(a.Number, b.Number) })
	return slices.CompactFunc(all, func(a, b Trace) bool { return a.Number == b.Number })
}
