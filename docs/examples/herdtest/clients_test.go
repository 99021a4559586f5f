package clients

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios/herdtest"
)

// outage is the test that every client here faces.
func outage(client func(http.RoundTripper) *http.Client) herdtest.Test {
	return herdtest.Test{
		Scenario: "outage.yaml",
		Client:   client,
		Expect:   []string{"success >= 99%", "retry_peak <= 500", "early_retries == 0"},
	}
}

func TestCorrected(t *testing.T) {
	herdtest.Run(t, outage(Corrected))
}

func TestRetryablehttpReturnsAsAHerd(t *testing.T) {
	run := mustFail(t, outage(Retryable))
	mustFind(t, run, results.Waves)
	// The outage ends at 30 s, and calls arrive at 50/s.
	if peak := report.RetryPeak.Within(run.Strategies[0], 30*time.Second, 31*time.Second); peak.Number < 15*50 {
		t.Errorf("retries peaked at %v/s as the outage ended, want 15 times the usual load", peak.Number)
	}
}

func TestFailsafeRetriesBeforeRetryAfter(t *testing.T) {
	mustFind(t, mustFail(t, outage(Failsafe)), results.EarlyRetries)
}

// failsafe-go drops a response that it retries, so its connection stays open for as long as the context lasts.
func TestOnlyFailsafeLeaks(t *testing.T) {
	for name, test := range map[string]herdtest.Test{
		"retryablehttp": {Client: Retryable}, "failsafe": {Client: Failsafe}, "resty": {Caller: validate},
	} {
		test.Scenario, test.Set = "flaky", []string{"duration=2s"}
		run, err := herdtest.Play(t, test)
		if err != nil {
			t.Fatal(err)
		}
		s := run.Strategies[0]
		leaks := s.Found(results.UnclosedResponses) != nil
		if leaks != (name == "failsafe") || s.Found(results.IgnoredCancellation) != nil || s.Total().Retries == 0 {
			t.Errorf("%s: found %+v in %d retries", name, s.Evidence, s.Total().Retries)
		}
	}
}

// With no expectations, any finding fails a client.
func TestRetryablehttpOnABuiltinScenario(t *testing.T) {
	mustFind(t, mustFail(t, herdtest.Test{Scenario: "outage-recovery", Client: Retryable}), results.Waves)
}

func validate(base http.RoundTripper) herdtest.CallFunc {
	validator := NewValidator(herdtest.URL, base)
	return func(ctx context.Context, call herdtest.Call) error {
		_, err := validator.Validate(ctx, call.Email)
		return err
	}
}

func TestRestySDK(t *testing.T) {
	herdtest.Run(t, herdtest.Test{
		Scenario: "flaky",
		Set:      []string{"deadline=5s"},
		Caller:   validate,
		Compare:  []string{"none"},
		Expect:   []string{"success >= none + 15%", "amplification <= 1.3"},
	})
}

// mustFail is herdtest.Run turned round, for a client that is known to be faulty.
// Run the tests with -v to read the diagnosis.
func mustFail(t *testing.T, test herdtest.Test) *results.Run {
	t.Helper()
	run, err := herdtest.Play(t, test)
	if err != nil {
		t.Fatal(err)
	}
	diagnosis := herdtest.Judge(run)
	if diagnosis == nil {
		t.Fatal("the faulty client passed")
	}
	t.Log(diagnosis)
	return run
}

func mustFind(t *testing.T, run *results.Run, kind results.FindingKind) {
	t.Helper()
	if !slices.ContainsFunc(report.Findings(run), func(f report.Finding) bool { return f.Kind == kind }) {
		t.Errorf("want the finding %q", kind)
	}
}
