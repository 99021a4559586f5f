package lab

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/herdlab/herdlab/results"
)

func TestEveryTrackHasTheSameCallsAndTheBurstItsShare(t *testing.T) {
	r := testLab(t).quick(t, "").Replay
	arrivals := func(track track) (times []float64) {
		for _, lane := range track.Lanes {
			times = append(times, lane.Marks[0].From)
		}
		return times
	}
	want := arrivals(r.Tracks[0])
	for _, track := range r.Tracks {
		if got := arrivals(track); len(got) != maxLanes || !slices.Equal(got, want) {
			t.Errorf("%s has lanes at %v, want %v", track.Name, got, want)
		}
	}
	// 400 of about 880 calls are in the burst.
	if n := len(slices.DeleteFunc(want, func(at float64) bool { return at < 1 || at > 1.1 })); n < 20 || n > 24 {
		t.Errorf("the burst has %d lanes", n)
	}
}

func TestBreakersAreOpenForAsLongAsTheRunSays(t *testing.T) {
	l := testLab(t)
	s := l.arranged(t, "strategy=backoff&strategy=breaker&instances=3&outage=0").scenario
	result, err := l.runner.run(t.Context(), s, 1, replayRange(s))
	if err != nil {
		t.Fatal(err)
	}
	if changes := result.replay.Tracks[0].Breakers; len(changes) > 0 {
		t.Errorf("backoff has no breaker, but %v", changes)
	}
	var open float64
	changes := result.replay.Tracks[1].Breakers
	for i := 1; i < len(changes); i++ {
		open += 3 * changes[i-1][1] * (changes[i][0] - changes[i-1][0])
	}
	if want := result.run.Strategies[1].Total().BreakerOpenSeconds; want < 6 || math.Abs(open-want) > 1e-6 {
		t.Errorf("the replay has breakers open for %vs, and the run for %vs", open, want)
	}
}

func TestAClosedLoopAndNoCallsAtAllHaveReplays(t *testing.T) {
	l := testLab(t)
	if r := l.quick(t, yamlState("duration: 2s\ntraffic: [{clients: 5}]\nstrategies: [none]")).Replay; len(r.Tracks[0].Lanes) != maxLanes || r.To <= r.From {
		t.Errorf("closed loop: %d lanes from %v to %v", len(r.Tracks[0].Lanes), r.From, r.To)
	}
	if r := l.quick(t, "rate=0&burst=0").Replay; len(r.Tracks[0].Lanes) != 0 || r.To <= r.From {
		t.Errorf("no calls: %d lanes from %v to %v", len(r.Tracks[0].Lanes), r.From, r.To)
	}
}

func TestMarks(t *testing.T) {
	const s = time.Second
	write := &results.Trace{
		Ended: 7 * s, Sent: 3,
		Attempts: []results.Attempt{
			{Ended: s, Answer: results.Answer{Status: 429}},
			{Sent: 4 * s, Ended: 5 * s, Answer: results.Answer{Failure: results.Broken}, Committed: true},
			{Sent: 6 * s, Ended: 7 * s, Answer: results.Answer{Status: 201}, Committed: true},
		},
		Decisions: []results.Decision{{At: s, Kind: results.Waited, Wait: 3 * s, Hint: 2 * s}, {At: 5 * s, Kind: results.Waited, Wait: s}},
	}
	for trace, want := range map[*results.Trace][]mark{
		write:                       {{"wait", 0, 7}, {"retry-after", 1, 3}, {"throttled", 0, 1}, {"failed", 4, 5}, {"ok", 6, 7}, {"duplicate", 7, 7}},
		{Outcome: results.Rejected}: {{"wait", 0, 0}, {"rejected", 0, 0}},
		{Outcome: results.OK}:       {{"wait", 0, 0}, {"local", 0, 0}},
		{Outcome: results.Unfinished, Ended: s, Sent: 1, Attempts: []results.Attempt{{}}}: {{"wait", 0, 1}, {"dropped", 0, 1}},
	} {
		if got := marksOf(trace); !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
