package recorder

import (
	"testing"
	"time"

	"github.com/herdlab/herdlab/results"
)

func TestRecoveryIsNotRoundedToALongRunsStep(t *testing.T) {
	const to = 15*sec + 300*ms
	s := &results.Scenario{Duration: 24 * time.Hour, Deadline: sec, Windows: []results.Window{{To: to}}}
	for took, want := range map[time.Duration]time.Duration{
		0: 0, 1200 * ms: 1200 * ms, 47 * sec: 47 * sec,
		6 * time.Minute: 6*time.Minute + 30*sec - to, // past the close-up, so to the end of a step
	} {
		got := record(s, results.SeesAll, steady(20, 10*time.Minute, func(at time.Duration) results.Trace {
			return call(at, map[bool]int{true: 503, false: 200}[at < to+took])
		})).Trials[0].Recovery
		if got == nil || *got != want {
			t.Errorf("a recovery of %v reads %v, want %v", took, got, want)
		}
	}
}
