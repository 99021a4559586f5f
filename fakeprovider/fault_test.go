package fakeprovider_test

import (
	"testing"
	"time"

	fp "github.com/herdlab/herdlab/fakeprovider"
)

func faulty(t testing.TB, faults string) *rig {
	t.Helper()
	return newRig(t, "latency: 100ms, faults: ["+faults+"]")
}

func TestEachFault(t *testing.T) {
	for fault, want := range map[string]string{
		"kind: outage":                           "503@1s 503@2s",
		"kind: outage, status: 502":              "502@1s 502@2s",
		"kind: outage, mode: refused":            "refused@1s refused@2s",
		"kind: outage, mode: reset":              "reset@1s reset@2s",
		"kind: outage, mode: silent":             "pending pending",
		"kind: outage, mode: unreachable":        "200@4.1s 200@3.1s",
		"kind: status, status: 404":              "404@1s 404@2s",
		"kind: stall":                            "200@3.1s 200@3.1s",
		"kind: slowdown, factor: 3":              "200@1.3s 200@2.3s",
		"kind: slowdown, factor: 2, extra: 50ms": "200@1.25s 200@2.25s",
		"kind: truncate":                         "truncated@1.1s truncated@2.1s",
		"kind: dribble, over: 5s":                "200@6.1s 200@7.1s",
		"kind: lost-response":                    "reset@1.1s reset@2.1s",
		"kind: lost-response, mode: status":      "504@1.1s 504@2.1s",
		"kind: lost-response, mode: silent":      "pending pending",
		"kind: outage, only: writes":             "200@1.1s 200@2.1s",
		"kind: outage, share: 0%":                "200@1.1s 200@2.1s",
	} {
		t.Run(fault, func(t *testing.T) {
			r := faulty(t, "{from: 1s, to: 3s, "+fault+"}")
			r.expect("200@100ms "+want+" 200@3.1s", r.reads(4, 0, sec)...)
		})
	}
}

func TestFlapping(t *testing.T) {
	r := faulty(t, "{kind: outage, from: 1s, to: 7500ms, every: 3s, for: 2s, retry_after: computed}")
	trips := r.reads(9, 0, sec)
	r.expect("200@100ms 503@1s 503@2s 200@3.1s 503@4s 503@5s 200@6.1s 503@7s 200@8.1s", trips...)
	equal(t, "Retry-After", trips[4].Response.RetryAfter.Wait, 2*sec)
}

func TestFaultsRetryAfter(t *testing.T) {
	for yaml, want := range map[string]string{
		"faults: [{kind: outage, to: 9s}]":                                     "",
		"faults: [{kind: outage, to: 9s, retry_after: computed}]":              "8",
		"faults: [{kind: outage, retry_after: computed}]":                      "1",
		"faults: [{kind: status, status: 429, to: 9s}]":                        "1",
		"retry_after: 4s, faults: [{kind: status, status: 429}]":               "4",
		"retry_after: 4s, faults: [{kind: status, status: 503}]":               "",
		"faults: [{kind: status, status: 429, retry_after: none}]":             "",
		"faults: [{kind: status, status: 503, retry_after: {literal: later}}]": "later",
	} {
		equal(t, yaml, newRig(t, yaml).read(1500*ms).Response.RetryAfter.Text(epoch), want)
	}
}

func TestScriptsCountTheSameAttempts(t *testing.T) {
	r := faulty(t, "{kind: status, status: 429, first: 2}, {kind: outage, mode: reset, after: 2, first: 1}, {kind: outage, after: 4}")
	r.expect("429@0s 429@1s reset@2s 200@3.1s 503@4s 503@5s", r.reads(6, 0, sec)...)
}

func TestSharesAreIndependent(t *testing.T) {
	r := faulty(t, "{kind: status, status: 429, share: 30%}, {kind: status, status: 500, share: 50%}")
	trips := r.reads(20_000, 0, ms)
	near(t, "429s", float64(r.count(429, trips))/20_000, 0.3, 0.013)
	near(t, "500s", float64(r.count(500, trips))/20_000, 0.35, 0.014)
}

func TestSharePerCallIsPermanent(t *testing.T) {
	for per, want := range map[string]float64{"call": 0.3, "attempt": 0.09} {
		r := faulty(t, "{kind: status, status: 422, share: 30%, per: "+per+"}")
		both := 0
		for call := uint64(1); call <= 5000; call++ {
			first, second := r.send(0, fp.Request{Call: call, Luck: call, Number: 1}), r.send(0, fp.Request{Call: call, Luck: call, Number: 2})
			if first.Response.Status == 422 && second.Response.Status == 422 {
				both++
			}
		}
		near(t, "calls that fail twice, per "+per, float64(both)/5000, want, 0.025)
	}
}

func TestLuckDoesNotDependOnOtherTraffic(t *testing.T) {
	const yaml = "latency: {dist: exponential, mean: 10ms}, network: {dist: uniform, max: 5ms}, faults: [{kind: outage, share: 50%}]"
	quiet, busy := newRig(t, yaml), newRig(t, yaml)
	for i := range time.Duration(50) {
		busy.reads(3, i*sec, 0)
		req := fp.Request{Luck: 1e6 + uint64(i), Number: 2}
		a, b := quiet.send(i*sec, req), busy.send(i*sec, req)
		quiet.drain()
		busy.drain()
		equal(t, "outcome", a.String(), b.String())
	}
}

func TestUnreachableNeedsAConnectTimeout(t *testing.T) {
	r := faulty(t, "{kind: outage, mode: unreachable, to: 10s}")
	timed, left, patient := r.send(0, fp.Request{ConnectTimeout: 2500 * ms}), r.read(0), r.read(0)
	equal(t, "connecting", left.Connecting(), true)
	r.abandon(2*sec, left)
	r.expect("connect-timeout@2.5s abandoned@2s 200@15.1s", timed, left, patient)
	equal(t, "reached", [3]bool{timed.Report.Reached, left.Report.Reached, patient.Report.Reached}, [3]bool{false, false, true})
	equal(t, "cause", patient.Report.Cause, fp.Served)
}

func TestSilenceEndsWhenTheClientLeaves(t *testing.T) {
	for _, fault := range []string{"{kind: outage, mode: silent}", "{kind: stall}", "{kind: lost-response, mode: silent}", "{kind: dribble, over: 1h}"} {
		r := faulty(t, fault)
		tr := r.read(0)
		r.abandon(time.Minute, tr)
		r.expect("abandoned@1m0s", tr)
	}
}

func TestStalledAttemptsMeetLaterFaultsAndLimits(t *testing.T) {
	r := newRig(t, "limits: [{rate: 2/s}], faults: [{kind: status, status: 500, from: 5s, first: 1}, {kind: stall, to: 5s}]")
	r.expect("500@5s 200@5.02s 200@5.02s 429@5s", r.reads(4, 0, sec)...)
}
