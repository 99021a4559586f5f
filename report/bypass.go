package report

import "github.com/herdlab/herdlab/results"

// bypassed reports whether a rehearsed app took calls and made no attempt. It may
// be calling the real provider, so its figures say nothing about the scenario.
func bypassed(run *results.Run, s *results.Strategy) bool {
	if run.Engine != results.Rehearse || !s.Sees.Attempts {
		return false
	}
	total := s.Total()
	return total.Calls > 0 && total.Attempts == 0
}

// bypasses has a line for each app that bypassed the provider.
func bypasses(run *results.Run) (lines []string) {
	for _, s := range run.Strategies {
		if bypassed(run, s) {
			lines = append(lines, s.Name+" never called the provider")
		}
	}
	return lines
}
