package clients

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/herdlab/herdlab/internal/baseline"
	"github.com/herdlab/herdlab/internal/schema"
	"github.com/herdlab/herdlab/scenarios/herdtest"
)

// In this scenario a client's own jitter decides which calls get past the limit in time.
const crowded = `
duration: 30s
deadline: 12s
traffic: [{rate: 20/s}, {burst: 150, at: 15s, over: 1s}]
provider:
  limits: [{rate: 30/s, burst: 10}]
  faults: [{kind: outage, from: 5s, to: 9s}, {kind: status, status: 503, share: 3%}]
`

func figuresOf(t *testing.T, scenario string, client func(http.RoundTripper) *http.Client) *schema.Baseline {
	t.Helper()
	run, err := herdtest.Play(t, herdtest.Test{Scenario: scenario, Client: client})
	if err != nil {
		t.Fatal(err)
	}
	return baseline.New(run)
}

// noFalseAlarms runs each jittered client several times on one seed, and compares each
// run with every other.
func noFalseAlarms(t *testing.T, count int) {
	for name, client := range map[string]func(http.RoundTripper) *http.Client{"retryablehttp": Corrected, "failsafe": Failsafe} {
		var runs []*schema.Baseline
		for range count {
			runs = append(runs, figuresOf(t, crowded, client))
		}
		for i, before := range runs {
			for j, after := range runs {
				if c := baseline.Compare(before, after); !c.Passed {
					t.Errorf("%s, run %d against run %d: %q", name, j, i, c.Failures)
				}
			}
		}
	}
}

func TestAnUnchangedClientIsNoWorseThanItsBaseline(t *testing.T) { noFalseAlarms(t, 3) }

// withQuota makes up to the given attempts of a call, and 100 retries in all, as an AWS SDK does.
func withQuota(attempts int) func(http.RoundTripper) *http.Client {
	return func(base http.RoundTripper) *http.Client {
		var retries atomic.Int64
		c := retryable(base)
		c.RetryMax = attempts - 1
		c.RetryWaitMin, c.RetryWaitMax = 10*time.Millisecond, 10*time.Millisecond
		c.CheckRetry = func(_ context.Context, resp *http.Response, err error) (bool, error) {
			return (err != nil || resp.StatusCode >= http.StatusInternalServerError) && retries.Add(1) <= 100, nil
		}
		return c.StandardClient()
	}
}

func TestOneSeedShowsAChangeOfAttempts(t *testing.T) {
	for _, test := range []struct {
		traffic, fault, want string
		before, after        int
	}{
		{"500/s", "{kind: status, status: 503, share: 3%}", "success went from", 3, 1},
		{"50/s", "{kind: outage, from: 1s, to: 3s}", "most_attempts went from 3 to 10", 3, 10},
	} {
		scenario := "duration: 4s\ntraffic: [{rate: " + test.traffic + "}]\nprovider: {faults: [" + test.fault + "]}"
		c := baseline.Compare(figuresOf(t, scenario, withQuota(test.before)), figuresOf(t, scenario, withQuota(test.after)))
		if !strings.Contains(strings.Join(c.Failures, "\n"), test.want) {
			t.Errorf("want %q; failed %q, and did not judge %q", test.want, c.Failures, c.Unjudged)
		}
	}
}
