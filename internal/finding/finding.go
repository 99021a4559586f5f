// Package finding has the words for each kind of finding: its title, the sentence
// that describes it and its usual fix. The detectors are in package recorder.
package finding

import (
	"fmt"
	"time"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

// Kind holds the words for one kind of finding.
type Kind struct {
	Name  results.FindingKind
	Title string
	// Fix is the usual remedy.
	Fix string
	// Describe says what was seen, with its figures.
	Describe func(Facts) string

	// atLeast, if set, gives a count from the strategy's totals. The higher of it and
	// the detector's is reported.
	atLeast func(results.Counts) int64
}

// Facts is what is known of one kind of finding in one strategy.
type Facts struct {
	results.Evidence
	scenario *results.Scenario
	calls    int64
	seeds    int
}

// Facts gathers what a strategy's record holds of this kind. Their Count is zero if it was not found.
func (k Kind) Facts(scenario *results.Scenario, s *results.Strategy) Facts {
	total := s.Total()
	f := Facts{scenario: scenario, calls: total.Calls, seeds: len(s.Trials)}
	if found := s.Found(k.Name); found != nil {
		f.Evidence = *found
	}
	if k.atLeast != nil {
		f.Count = max(f.Count, k.atLeast(total))
	}
	return f
}

// UsualFix returns the usual fix for a kind of finding.
func UsualFix(kind results.FindingKind) string {
	for _, k := range Kinds {
		if k.Name == kind {
			return k.Fix
		}
	}
	return ""
}

func (f Facts) ofCalls() string {
	if f.calls < f.Count {
		return render.Plural(f.Count, "call")
	}
	return render.Count(f.Count) + " of " + render.Plural(f.calls, "call")
}

func (f Facts) overSeeds(noun string) string {
	if f.seeds == 1 {
		return render.Plural(f.Count, noun)
	}
	return fmt.Sprintf("%s in %d seeds", render.Plural(f.Count, noun), f.seeds)
}

// lastingLoss says how low success still was long after the disturbance.
func (f Facts) lastingLoss() string {
	_, to, _ := f.scenario.Disturbance()
	text := fmt.Sprintf("Success was %.0f%% before the trouble, and still %.0f%% from %s after it ended",
		100*f.Normal, 100*f.Size, render.ToMillisecond((f.At - to).Round(100*time.Millisecond)))
	if f.seeds > 1 {
		text += fmt.Sprintf(" (%d of %d seeds)", f.Count, f.seeds)
	}
	return text + "."
}
