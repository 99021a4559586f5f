package client

import (
	"math"
	"slices"
	"testing"
	"time"
)

func TestBackoffFollowsItsFormula(t *testing.T) {
	down := script(status(503))
	tell(t, Call{}, []story{
		{"constant, above the cap", "retry: {jitter: none, backoff: constant, base: 5s}", "0s", down, "0s 5s 10s 15s"},
		{"linear to its cap", "retry: {jitter: none, backoff: linear, base: 3s, cap: 7s}", "0s", down, "0s 3s 9s 16s"},
		{"doubling to its cap", "retry: {jitter: none, base: 3s, cap: 7s}", "0s", down, "0s 3s 9s 16s"},
		{"tripling to its cap", "retry: {jitter: none, multiplier: 3, cap: 7s}", "0s", down, "0s 1s 4s 11s"},
		{"the shortest wait", "retry: {jitter: none, min_wait: 3s}", "0s", down, "0s 3s 6s 10s"},
		{"only a 429 has its own base", "retry: {jitter: none, throttled_base: 3s}", "0s", script(status(429), status(503)), "0s 3s 5s 9s"},
	})
}

func TestJitterKeepsToItsSettings(t *testing.T) {
	for _, c := range []struct {
		settings    string
		reply       int
		least, most float64
	}{
		{"jitter: proportional, base: 2s, spread: 50%", 503, 1, 3},
		{"jitter: additive, extra: 3s", 503, 1, 4},
		{"jitter: decorrelated, base: 5s, cap: 9s", 503, 5, 9},
		{"jitter: decorrelated, base: 2s, cap: 1m", 503, 2, 6},
		{"jitter: decorrelated, throttled_base: 9s, cap: 2s", 429, 2, 2},
		{"jitter: polly, base: 7s, cap: 8s", 503, 0, 8},
	} {
		r := newRig(t, "[retry: {attempts: 2, "+c.settings+"}]", status(c.reply))
		for luck := range uint64(1000) {
			r.submit(0, Call{Luck: luck})
		}
		r.run()
		least, most, gap := r.sent[1000].Seconds(), r.sent[1999].Seconds(), 0.05*(c.most-c.least)
		if least < c.least || least > c.least+gap || most > c.most || most < c.most-gap {
			t.Errorf("%s: waits from %v to %v, want %v to %v", c.settings, least, most, c.least, c.most)
		}
	}
}

// By the 100th retry, 2^n times the base is more than a Duration holds.
func TestAWaitStaysAtItsCapForEver(t *testing.T) {
	for _, jitter := range []string{"none", "polly"} {
		r := play(t, "retry: {attempts: 100, cap: 7s, jitter: "+jitter+"}", "0s", Call{}, status(503))
		for n := 40; n < 100; n++ {
			if wait := r.sent[n] - r.sent[n-1]; wait != 7*time.Second {
				t.Fatalf("jitter %s: retry %d waited %v, want 7s", jitter, n, wait)
			}
		}
	}
}

func TestRetryAfterSettings(t *testing.T) {
	with := func(settings string) string { return "retry: {attempts: 2, jitter: none, " + settings + "}" }
	hint := func(value string) []answer { return script(hinted(429, value)) }
	quota := func(left string) []answer {
		return script(headed(429, "X-RateLimit-Remaining", left, "X-RateLimit-Reset", "9"))
	}
	tell(t, Call{}, []story{
		{"a listed status", with("retry_after: {statuses: [429]}"), "0s", hint("9"), "0s 9s"},
		{"another status", with("retry_after: {statuses: [503]}"), "0s", hint("9"), "0s 1s"},
		{"zero is no wait", with("retry_after: {mode: replace, forms: [seconds, zero]}"), "0s", hint("0"), "0s 0s"},
		{"zero is no hint", with("retry_after: replace"), "0s", hint("0"), "0s 1s"},
		{"a used-up quota", with("retry_after: {forms: [reset]}"), "0s", quota("0"), "0s 9s"},
		{"a quota with some left", with("retry_after: {forms: [reset]}"), "0s", quota("1"), "0s 1s"},
		{"a quota that is not read", with("retry_after: respect"), "0s", quota("0"), "0s 1s"},
		{"garbled", with("retry_after: {unreadable: give-up}"), "0s", hint("soon"), "0s"},
		{"a form that is not read", with("retry_after: {unreadable: give-up, forms: [seconds]}"), "0s", hint("2.5"), "0s"},
		{"missing is not garbled", with("retry_after: {unreadable: give-up}"), "0s", script(status(429)), "0s 1s"},
		{"at the most", with("max_retry_after: 5s"), "0s", hint("5"), "0s 5s"},
		{"too long", with("max_retry_after: 5s"), "0s", hint("6"), "0s"},
		{"too long by default", with("retry_after: respect"), "0s", hint("61"), "0s"},
		{"clamped", with("max_retry_after: 5s, retry_after: {too_long: clamp}"), "0s", hint("6"), "0s 5s"},
		{"ignored", with("max_retry_after: 5s, retry_after: {too_long: ignore}"), "0s", hint("6"), "0s 1s"},
		{"at once", with("max_retry_after: 5s, retry_after: {too_long: at-once}"), "0s", hint("6"), "0s 0s"},
	})
}

func TestShouldRetryOverrulesOnlyIfAsked(t *testing.T) {
	const obeys, deaf = "retry: {attempts: 2, base: 0s, should_retry: true}", "retry: {attempts: 2, base: 0s}"
	yes, no := script(headed(400, "X-Should-Retry", "true")), script(headed(503, "Stripe-Should-Retry", "false"))
	tell(t, Call{}, []story{
		{"yes", obeys, "0s", yes, "0s 0s"},
		{"no", obeys, "0s", no, "0s"},
		{"yes, unread", deaf, "0s", yes, "0s"},
		{"no, unread", deaf, "0s", no, "0s 0s"},
	})
}

func TestWhichWritesAreRetried(t *testing.T) {
	with := func(writes string) string { return "retry: {attempts: 2, base: 0s, on: [any], writes: " + writes + "}" }
	tell(t, Call{Write: true}, []story{
		{"always", with("always"), "0s", script(status(500)), "0s 0s"},
		{"a 500 may follow the commit", with("safe"), "0s", script(status(500)), "0s"},
		{"so may a 502", with("safe"), "0s", script(status(502)), "0s"},
		{"a 501 cannot", with("safe"), "0s", script(status(501)), "0s 0s"},
		{"nor a 400", with("safe"), "0s", script(status(400)), "0s 0s"},
	})
}

func TestConditionsMatchTheirStatuses(t *testing.T) {
	for lists, want := range map[string]func(s int) bool{
		"on: [transient]":          func(s int) bool { return s == 408 || s == 429 || s >= 500 && s != 501 },
		"on: [4xx]":                func(s int) bool { return s >= 400 && s < 500 },
		"on: [5xx]":                func(s int) bool { return s >= 500 },
		"on: [400, 599]":           func(s int) bool { return s == 400 || s >= 599 },
		"on: [any], except: [4xx]": func(s int) bool { return s >= 500 },
		"on: [retry-after]":        func(s int) bool { return s == 413 || s == 429 || s == 503 },
		"except: [5xx, 408, 429]":  func(int) bool { return false },
	} {
		r := newRig(t, "[retry: {attempts: 2, base: 0s, "+lists+"}]")
		for s := 399; s <= 600; s++ {
			r.wire = func(*Attempt) answer { return answer{Reply: Reply{Status: s, Hint: HintSeconds}} }
			call := r.submit(0, Call{})
			r.run()
			if (call.Attempts() == 2) != want(s) {
				t.Errorf("%s: a %d got %d attempts", lists, s, call.Attempts())
			}
		}
	}
}

func TestA409IsRetriedOnlyWhileAnEarlierAttemptMayRun(t *testing.T) {
	lostThenBusy := script(answer{Reply: Reply{Failure: Broken}}, status(409), status(200))
	tell(t, Call{Write: true, Keyed: true}, []story{
		{"on a first attempt", "retry: {base: 0s}", "0s", script(status(409)), "0s"},
		{"unless it is left out", "retry: {base: 0s, except: [409]}", "0s", lostThenBusy, "0s 0s"},
		{"and not another status", "retry: {base: 0s, except: [410]}", "0s", lostThenBusy, "0s 0s 0s"},
	})
}

// Each budget is emptied by 100 calls that fail, and then some calls succeed at once.
// The retries that further calls get show what those earned.
func TestSuccessesRefillABudgetByItsRule(t *testing.T) {
	for _, c := range []struct {
		budget             string
		successes, retries int
	}{
		{"rule: successes, burst: 20, ratio: 50%", 8, 4},
		{"rule: successes, burst: 20, ratio: 50%", 100, 19},
		{"rule: grpc, burst: 20, ratio: 50%", 32, 3}, // from 16, each call fails twice, and may retry above 10
		{"rule: aws, burst: 140", 27, 1},
		{"rule: aws, burst: 140", 28, 2},
	} {
		r := newRig(t, "[retry: {attempts: 2, base: 0s, budget: {"+c.budget+"}}]")
		retriesOf := func(calls, code int) int {
			r.wire = func(*Attempt) answer { return status(code) }
			before := len(r.sent)
			for range calls {
				r.submit(0, Call{})
				r.run()
			}
			return len(r.sent) - before - calls
		}
		retriesOf(100, 503)
		retriesOf(c.successes, 200)
		retriesOf(10, 404) // neither earns nor spends
		if got := retriesOf(100, 503); got != c.retries {
			t.Errorf("%s: %d successes earned %d retries, want %d", c.budget, c.successes, got, c.retries)
		}
	}
}

func TestAConcurrentBudgetCountsRetriesInProgress(t *testing.T) {
	for budget, want := range map[string]int{"burst: 1, ratio: 0": 1, "burst: 3, ratio: 0": 3, "burst: 3, ratio: 25%": 5} {
		r := newRig(t, "[retry: {attempts: 2, budget: {rule: concurrent, "+budget+"}}]", after(time.Second, status(503)))
		for range 20 {
			r.submit(0, Call{})
		}
		r.run()
		if len(r.sent)-20 != want {
			t.Errorf("%s: %d of 20 calls were retried, want %d", budget, len(r.sent)-20, want)
		}
	}
}

func TestBudgetsEarnOverTime(t *testing.T) {
	down := script(status(503))
	tell(t, Call{}, []story{
		{"a reserve earns since it was last drawn on", "retry: {attempts: 2, base: 0s, budget: {ratio: 0, burst: 2, reserve: 1/s}}",
			"10s 10s 10.5s 10.5s 11s 11.5s", down, "10s 10s 10s 10.5s 10.5s 10.5s 11s 11.5s 11.5s"},
		{"aws gives back what a retry that succeeds took", "retry: {attempts: 2, base: 0s, budget: {rule: aws, burst: 14}}",
			"0s 1s 2s", script(status(503), status(200), status(503)), "0s 0s 1s 1s 2s"},
	})
}

// Polly's DecorrelatedJitterBackoffV2: retry n is made base × 2^t × tanh(√(4t)) / 1.4
// after the first attempt, with t uniform between n − 1 and n.
func TestPollyJitterStaysOnItsCurve(t *testing.T) {
	curve := func(t int) float64 { return math.Exp2(float64(t)) * math.Tanh(math.Sqrt(4*float64(t))) / 1.4 }
	r := newRig(t, "[retry: {jitter: polly, cap: none}]", status(503))
	for luck := range uint64(500) {
		r.submit(0, Call{Luck: luck})
	}
	r.run()
	for n := 1; n <= 3; n++ {
		times := r.sent[500*n : 500*(n+1)]
		least, most := slices.Min(times).Seconds(), slices.Max(times).Seconds()
		if least < curve(n-1) || most > curve(n) || most < 0.99*curve(n) {
			t.Errorf("retry %d came from %v to %v, want %v to %v", n, least, most, curve(n-1), curve(n))
		}
	}
}
