// Package finding has the words for each kind of finding: its title, the sentence
// that describes it and its usual fix. The detectors are in package recorder.
package finding

import (
	"cmp"
	"fmt"
	"time"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

// Kind holds the words for one kind of finding.
type Kind struct {
	Name  results.FindingKind
	Title string
	// Fix is the usual remedy, in words that hold whatever the client has already.
	Fix string
	// Describe says what was seen, with its figures.
	Describe func(Facts) string

	// ownFix, if set, gives a remedy that suits what is known of the client, or "" for Fix.
	ownFix func(Facts) string
	// atLeast, if set, gives a count from the strategy's totals. The higher of it and
	// the detector's is reported.
	atLeast func(results.Counts) int64
}

// Facts is what is known of one kind of finding in one strategy.
type Facts struct {
	results.Evidence
	scenario *results.Scenario
	strategy *results.Strategy
	calls    int64
	seeds    int
}

// Facts gathers what a strategy's record holds of this kind. Their Count is zero if it was not found.
func (k Kind) Facts(scenario *results.Scenario, s *results.Strategy) Facts {
	total := s.Total()
	f := Facts{scenario: scenario, strategy: s, calls: total.Calls, seeds: len(s.Trials)}
	if found := s.Found(k.Name); found != nil {
		f.Evidence = *found
	}
	if k.atLeast != nil {
		f.Count = max(f.Count, k.atLeast(total))
	}
	return f
}

// FixFor returns the remedy for one strategy.
func (k Kind) FixFor(f Facts) string {
	if k.ownFix == nil {
		return k.Fix
	}
	return cmp.Or(k.ownFix(f), k.Fix)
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

// ofSeed names the seed that the example's figures are from, if there are several.
func (f Facts) ofSeed() string {
	switch {
	case f.seeds == 1:
		return ""
	case f.Example == nil:
		return " on one seed"
	}
	return fmt.Sprint(" on seed ", f.Example.Seed)
}

// lastingLoss says how few calls succeeded long after the disturbance.
func (f Facts) lastingLoss() string {
	_, to, _ := f.scenario.Disturbance()
	text := fmt.Sprintf("From %s after the trouble ended, %.0f%% of calls%s were answered in time, where %.0f%% is normal.",
		render.ToMillisecond((f.At - to).Round(100*time.Millisecond)), 100*f.Size, f.ofSeed(), 100*f.Normal)
	if f.seeds > 1 {
		text = fmt.Sprintf("Found in %d of %d seeds. %s", f.Count, f.seeds, text)
	}
	return text
}
