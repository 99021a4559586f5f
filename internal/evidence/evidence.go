// Package evidence says how far a run's figures can be relied on. Reports,
// expectations and baselines all follow these rules.
package evidence

import (
	"cmp"

	"github.com/herdlab/herdlab/results"
)

var methods = map[results.Engine]string{
	results.Sim:      "simulated",
	results.Live:     "live, over HTTP",
	results.Herdtest: "a real client in virtual time",
	results.Serve:    "seen from the provider",
	results.Rehearse: "rehearsed against a real app",
}

// Method says in a few words how an engine gets its figures.
func Method(engine results.Engine) string { return cmp.Or(methods[engine], string(engine)) }

// InvalidReasons returns the reasons why the run is not valid.
func InvalidReasons(run *results.Run) []string {
	if run.Partial {
		return append([]string{"It was interrupted, so the figures cover only a part of the scenario."}, run.Invalid...)
	}
	return run.Invalid
}

// Bypassed reports whether a rehearsed app took calls and made no attempt. It may
// be calling the real provider, so its figures say nothing about the scenario.
func Bypassed(run *results.Run, s *results.Strategy) bool {
	if run.Engine != results.Rehearse || !s.Sees.Attempts {
		return false
	}
	total := s.Total()
	return total.Calls > 0 && total.Attempts == 0
}

// Bypasses returns a line for each app that bypassed the provider.
func Bypasses(run *results.Run) (lines []string) {
	for _, s := range run.Strategies {
		if Bypassed(run, s) {
			lines = append(lines, s.Name+" never called the provider")
		}
	}
	return lines
}

// Frequent reports whether a strategy has a finding at least once for every two
// seeds. Verdicts and charts leave out those that are rarer.
func Frequent(s *results.Strategy, kind results.FindingKind) bool {
	found := s.Found(kind)
	return found != nil && found.Count > 0 && 2*found.Count >= int64(len(s.Trials))
}
