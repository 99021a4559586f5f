package herdtest_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/herdlab/herdlab/internal/store"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios/herdtest"
)

// loop makes five tries. It is sound, but for the fields that are set.
type loop struct {
	discard func(*http.Response, context.CancelFunc)
	wait    func(ctx context.Context, try int) bool
}

func (l loop) caller(base http.RoundTripper) herdtest.CallFunc {
	if l.discard == nil {
		l.discard = func(resp *http.Response, _ context.CancelFunc) { resp.Body.Close() }
	}
	if l.wait == nil {
		l.wait = func(ctx context.Context, _ int) bool { return pause(ctx, 200*time.Millisecond) }
	}
	return func(ctx context.Context, call herdtest.Call) error {
		for try := 1; ; try++ {
			own, cancel := context.WithCancel(ctx)
			resp, err := base.RoundTrip(call.Request(own))
			if err == nil && resp.StatusCode == http.StatusOK {
				cancel()
				return resp.Body.Close()
			}
			if err == nil {
				l.discard(resp, cancel)
			} else {
				cancel()
			}
			if try == 5 || !l.wait(ctx, try) {
				return errors.New("failed")
			}
		}
	}
}

func TestFaultsInsideAClient(t *testing.T) {
	var sound results.Counts
	for _, c := range []struct {
		name     string
		client   loop
		findings string
	}{
		{name: "sound"},
		{name: "leaves open", client: loop{discard: func(*http.Response, context.CancelFunc) {}}, findings: "unclosed-responses"},
		{name: "reads to the end", client: loop{discard: func(r *http.Response, _ context.CancelFunc) { _, _ = io.ReadAll(r.Body) }}},
		{name: "cancels", client: loop{discard: func(_ *http.Response, cancel context.CancelFunc) { cancel() }}},
		{name: "closes later", client: loop{discard: func(r *http.Response, _ context.CancelFunc) {
			time.AfterFunc(900*time.Millisecond, func() { r.Body.Close() })
		}}},
		{name: "sleeps on", findings: "ignored-cancellation", client: loop{wait: func(ctx context.Context, _ int) bool {
			time.Sleep(200 * time.Millisecond)
			return ctx.Err() == nil
		}}},
	} {
		run := play(t, herdtest.Test{Scenario: flaky, Caller: c.client.caller})
		total := run.Strategies[0].Total()
		if c.name == "sound" {
			sound = total
		}
		want(t, c.name+": findings", kinds(run), c.findings)
		want(t, c.name+": passes", herdtest.Judge(run) == nil, c.findings == "")
		want(t, c.name+": attempts", total.Attempts, sound.Attempts)
		want(t, c.name+": outcomes", total.Outcomes, sound.Outcomes)
	}
}

func TestTheTransportIsNotAccused(t *testing.T) {
	for _, name := range []string{"backoff+jitter", "resilient", "aws-sdk"} {
		yours := play(t, herdtest.Test{Scenario: flaky, Client: named(name)}).Strategies[0]
		want(t, name+": retried", yours.Total().Retries > 0, true)
		want(t, name+": unclosed", yours.Found(results.UnclosedResponses), nil)
		want(t, name+": cancellation", yours.Found(results.IgnoredCancellation), nil)
	}
}

func TestJitterIsMeasured(t *testing.T) {
	const down = "duration: 5s\ntraffic: [{rate: 10/s, pacing: even}]\nprovider: {faults: [{kind: status, status: 500}]}"
	overflows := func(ctx context.Context, try int) bool {
		if try > 1 {
			return ctx.Err() == nil
		}
		return pause(ctx, rand.N(time.Second))
	}
	noWait := func(ctx context.Context, _ int) bool { return ctx.Err() == nil }
	for jitter, wait := range map[bool]func(context.Context, int) bool{true: overflows, false: noWait} {
		found := play(t, herdtest.Test{Scenario: down, Caller: loop{wait: wait}.caller}).Strategies[0].Found(results.InstantRetries)
		if found == nil || found.Jitter != jitter || found.ExactRetryAfter {
			t.Errorf("with jitter %v, found %+v", jitter, found)
		}
	}
	found := play(t, herdtest.Test{Scenario: outage, Caller: retrying(after(2*time.Second), usual)}).Strategies[0].Found(results.Waves)
	if found == nil || found.Jitter || !found.ExactRetryAfter {
		t.Errorf("after Retry-After, found %+v", found)
	}
}

// The AWS SDK waits like this for DynamoDB. Half of its waits may be under 20 ms by chance.
func TestShortJitteredWaitsAreNotInstant(t *testing.T) {
	var turn atomic.Int64
	short := func(ctx context.Context, _ int) bool {
		return pause(ctx, time.Duration(turn.Add(1)%7)*6*time.Millisecond)
	}
	want(t, "findings", kinds(play(t, herdtest.Test{Scenario: flaky, Caller: loop{wait: short}.caller})), "")
}

func TestWorkInHandAtTheEndIsCounted(t *testing.T) {
	run := play(t, herdtest.Test{
		Scenario: "duration: 1s\ntraffic: [{burst: 10, writes: 100%}]\nprovider: {latency: 8s}",
		Caller: func(base http.RoundTripper) herdtest.CallFunc {
			impatient := &http.Client{Transport: base, Timeout: time.Second}
			return func(ctx context.Context, call herdtest.Call) error {
				return errors.Join(send(impatient, call.Request(ctx)), send(impatient, call.Request(ctx)))
			}
		},
	})
	want(t, "duplicates", run.Strategies[0].Total().Duplicates, 10)
	want(t, "findings", kinds(run), "duplicate-writes")
}

func TestACollapseFromTimeZeroIsFound(t *testing.T) {
	run := play(t, herdtest.Test{
		Scenario: "duration: 30s\ntraffic: [{rate: 40/s}, {burst: 150}]\nprovider: {workers: 6, latency: 100ms}",
		Caller: func(base http.RoundTripper) herdtest.CallFunc {
			impatient := &http.Client{Transport: base, Timeout: time.Second}
			return func(ctx context.Context, call herdtest.Call) (err error) {
				for range 3 {
					if err = send(impatient, call.Request(ctx)); err == nil {
						break
					}
				}
				return err
			}
		},
	})
	want(t, "a collapse", run.Strategies[0].Found(results.Collapse) != nil, true)
}

func TestOutReplacesOnlyItsOwnRun(t *testing.T) {
	test := herdtest.Test{Scenario: healthy, Client: plain, Out: filepath.Join(t.TempDir(), "run")}
	play(t, test)
	run := play(t, test)
	refused := func(t *testing.T) {
		t.Helper()
		_, err := herdtest.Play(t, test)
		wantError(t, err, "only this test's own run", store.ErrExists.Error())
	}
	t.Run("another test", refused)
	run.Engine = results.Live
	want(t, "saving another command's run", report.Summarise(run).Save(test.Out, true), nil)
	refused(t)
}
