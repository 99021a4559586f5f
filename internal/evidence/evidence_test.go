package evidence_test

import (
	"testing"

	"github.com/herdlab/herdlab/internal/evidence"
	"github.com/herdlab/herdlab/internal/runtest"
	"github.com/herdlab/herdlab/results"
)

func TestAClientThatHardlyCallsTheProviderIsNoEvidence(t *testing.T) {
	const most, never = "answered most calls without the provider", "never called the provider"
	for name, test := range map[string]struct {
		engine results.Engine
		calls  func(call int) bool // whether it reaches the provider; the outage starts at call 40
		want   string
	}{
		"every call":                  {results.Rehearse, func(int) bool { return true }, ""},
		"one in ten":                  {results.Rehearse, func(i int) bool { return i%10 == 0 }, most},
		"only the first":              {results.Rehearse, func(i int) bool { return i == 0 }, most},
		"none":                        {results.Rehearse, func(int) bool { return false }, never},
		"a breaker opens for good":    {results.Rehearse, func(i int) bool { return i < 42 }, ""},
		"a queue sends later":         {results.Rehearse, func(i int) bool { return i >= 40 }, ""},
		"a Go client with a cache":    {results.Herdtest, func(i int) bool { return i%10 == 0 }, ""},
		"a Go client that goes round": {results.Herdtest, func(int) bool { return false }, never},
	} {
		run := runtest.Scripted(results.SeesAll, 1)
		run.Engine = test.engine
		s := run.Strategy("twice") // all of whose calls succeed
		for i := range s.Timeline.First {
			if !test.calls(i) {
				s.Timeline.First[i] = 0
			}
		}
		s.Trials[0].Attempts = 0
		for _, n := range s.Timeline.First {
			s.Trials[0].Attempts += n
		}
		if got := evidence.Lacking(run, s); got != test.want {
			t.Errorf("%s: %q, want %q", name, got, test.want)
		}
	}
}
