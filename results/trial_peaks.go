package results

import (
	"slices"
	"time"
)

// TrialPeaks is one trial's Timeline.Peak and Timeline.RetryPeak. A sum over
// trials cannot stand in for them, as each trial peaks in a step of its own.
type TrialPeaks struct {
	Step     time.Duration `json:"step"`
	Attempts []int64       `json:"attempts"`
	Retries  []int64       `json:"retries"`
}

// maxTrialPeaks is how many trials keep their TrialPeaks.
const maxTrialPeaks = 20

// TrialPeaks returns those of the first trials, up to twenty. For a run saved
// without them it returns nothing, unless there is only one trial.
func (s *Strategy) TrialPeaks() []TrialPeaks {
	if t := &s.Timeline; len(s.Trials) == 1 && t.Len() > 0 {
		return []TrialPeaks{{t.Step, t.Peak, t.RetryPeak}}
	}
	return s.Peaks
}

// addPeaks must run before other's trials are added.
func (s *Strategy) addPeaks(other *Strategy) {
	more := other.TrialPeaks()
	for _, p := range more[:max(min(len(more), maxTrialPeaks-len(s.Peaks)), 0)] {
		s.Peaks = append(s.Peaks, TrialPeaks{p.Step, withoutTail(p.Attempts), withoutTail(p.Retries)})
	}
}

// withoutTail returns a copy of series without the zeros at its end.
func withoutTail(series []int64) []int64 {
	n := len(series)
	for n > 0 && series[n-1] == 0 {
		n--
	}
	return slices.Clone(series[:n])
}
