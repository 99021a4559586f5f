package scenarios

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func parse(t testing.TB, text string) *Scenario {
	t.Helper()
	s, err := Parse("test.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// all ends each call 100 ms after it arrives.
func all(s *Scenario, seed uint64) (calls []Arrival) {
	for arrivals := s.Arrivals(seed); arrivals.Next() != Never; {
		call := arrivals.Pop()
		arrivals.Done(&call, call.At+100*time.Millisecond)
		calls = append(calls, call)
	}
	return calls
}

func perSecond(calls []Arrival, seconds int) []int {
	counts := make([]int, seconds)
	for _, call := range calls {
		counts[call.At/time.Second]++
	}
	return counts
}

func TestShapes(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{"rates.csv": "time,rps\n0,10\n1,0\n2,30\n3,5\n", "calls.csv": "0\n0.5\n1.25\n3.5\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	// Calls in each of four seconds, and in the uncounted one after.
	for stream, want := range map[string][]int{
		"{rate: 100/s, pacing: even}":                               {100, 100, 100, 100, 100},
		"{rate: 600/min, pacing: even, from: 1s, to: 3s}":           {0, 10, 10, 0, 0},
		"{rate: 0, ramp_to: 80/s, pacing: even}":                    {10, 30, 50, 70, 80},
		"{rate: 80/s, ramp_to: 0, pacing: even}":                    {70, 50, 30, 10, 0},
		"{rate: 100/s, wave: {period: 2s, swing: 1}, pacing: even}": {164, 36, 164, 36, 100},
		"{burst: 400, at: 1500ms, over: 1s}":                        {0, 200, 200, 0, 0},
		"{burst: 7, at: 0s, every: 2s}":                             {7, 0, 7, 0, 7},
		"{burst: 7, at: 1s, every: 1s, to: 3s}":                     {0, 7, 7, 0, 0},
		"{burst: 0}":                                                {0, 0, 0, 0, 0},
		"{clients: 3, think: 150ms}":                                {12, 12, 12, 12, 12},
		"{clients: 3, from: 1s, to: 2s}":                            {0, 30, 0, 0, 0},
		"{burst: 10, repeats: {share: 100%, after: 2s}}":            {10, 0, 10, 0, 0},
		"{replay: rates.csv, pacing: even}":                         {10, 0, 30, 5, 5},
		"{replay: {file: rates.csv, speed: 2}, pacing: even}":       {5, 18, 0, 0, 0},
		"{replay: {file: calls.csv, scale: 3}, from: 1s}":           {0, 6, 3, 0, 0},
	} {
		s, err := Parse(filepath.Join(dir, "s.yaml"), []byte("{duration: 4s, deadline: 1s, traffic: ["+stream+"]}"))
		if err != nil {
			t.Fatal(err)
		}
		calls := all(s, 1)
		if got := perSecond(calls, 5); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", stream, got, want)
		}
		counted := slices.DeleteFunc(calls, func(a Arrival) bool { return !a.Counted })
		if !s.ClosedLoop() && math.Abs(s.ExpectedCalls()-float64(len(counted))) > 1 {
			t.Errorf("%s: expected %v calls, counted %d", stream, s.ExpectedCalls(), len(counted))
		}
	}
}

func TestPoissonCountsHaveAVarianceEqualToTheirMean(t *testing.T) {
	counts := perSecond(all(parse(t, "{duration: 3999s, deadline: 1s, traffic: [{rate: 20/s}]}"), 1), 4000)
	var sum, squares float64
	for _, n := range counts {
		sum, squares = sum+float64(n), squares+float64(n*n)
	}
	mean := sum / 4000
	// Four standard errors: √(20/4000) and 20 × √(2/4000).
	if variance := squares/4000 - mean*mean; math.Abs(mean-20) > 0.29 || math.Abs(variance-20) > 1.8 {
		t.Errorf("mean %.2f, variance %.2f; want 20 and 20", mean, variance)
	}
}

func TestCallsAreOrderedNumberedAndDistinct(t *testing.T) {
	s := parse(t, `
duration: 10s
traffic:
  - {rate: 200/s, writes: 25%, users: 3}
  - {rate: 100/s, repeats: 50%, api_key: gold}
  - {rate: 50/s, name: billing, bystander: none}`)
	calls := all(s, 1)
	lucks, users, addresses := map[uint64]bool{}, map[string]bool{}, map[string][]string{}
	var number, writes int64
	for i, call := range calls {
		if call.Counted && call.Tenant == 0 {
			number++
			if call.Number != number {
				t.Fatalf("call %d is numbered %d", number, call.Number)
			}
		} else if call.Number != 0 {
			t.Fatalf("%+v has a number", call)
		}
		if i > 0 && call.At < calls[i-1].At || lucks[call.Luck] || call.Counted != (call.At < s.Duration) {
			t.Fatalf("bad call %+v", call)
		}
		if id := call.Identity(); (call.Tenant == 1) != (id.APIKey == "billing") {
			t.Fatalf("tenant %d has key %q", call.Tenant, id.APIKey)
		}
		if call.Write {
			writes++
		}
		plain := strings.ToLower(strings.TrimSpace(call.Email()))
		lucks[call.Luck], users[call.Identity().User], addresses[plain] = true, true, append(addresses[plain], call.Email())
	}
	var repeats, respelt float64
	for _, spellings := range addresses {
		if len(spellings) == 2 {
			repeats++
			if spellings[0] != spellings[1] {
				respelt++
			}
		}
	}
	for name, share := range map[string]float64{"writes": float64(writes) / 1000, "repeats": repeats / 1000, "respelt": respelt / 500} {
		if math.Abs(share-1) > 0.15 {
			t.Errorf("%s: %.2f times the expected number", name, share)
		}
	}
	if len(users) != 4 || !users["user-3"] {
		t.Errorf("users: %v", users)
	}
	if again, other := all(s, 1), all(s, 2); !slices.Equal(calls, again) || calls[0].At == other[0].At {
		t.Error("arrivals must depend on the seed, and on nothing else")
	}
}
