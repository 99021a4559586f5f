package client

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// Each rule is tried on both sides of its edge. An empty want means that the layers are valid.
func TestEdgesOfValidation(t *testing.T) {
	for _, c := range []struct{ layers, want string }{
		{"retry: {base: 9s, cap: 9s}", ""},
		{"retry: {base: 3s, cap: 2s}", "3s is above the cap of 2s"},
		{"retry: {base: 9s, waits: [1s]}", ""},
		{"retry: {jitter: polly, waits: [1s]}", "polly jitter grows the waits by its own rule"},
		{"retry: {jitter: decorrelated, backoff: linear}", "decorrelated jitter grows"},
		{"retry: {except: [399]}", `"399" is neither`},
		{"retry: {on: [600]}", `"600" is neither`},
		{"retry: {retry_after: {statuses: [400, 599]}}", ""},
		{"retry: {retry_after: {statuses: [399]}}", "399 is not a status"},
		{"retry: {retry_after: {statuses: [600]}}", "600 is not a status"},
		{"retry: {budget: {burst: 1}}", "must be more than 1"},
		{"retry: {budget: {burst: 1, rule: concurrent}}", ""},
		{"breaker: {on: [tiemout]}", `did you mean "timeout"`},
		{"breaker: {except: [tiemout]}", `did you mean "timeout"`},
		{"reconnect: {base: 3s, cap: 3s}", ""},
		{"reconnect: {base: 3s, cap: 2s}", "3s is above the cap of 2s"},
		{"hedge: {attempts: 7}, hedge: {attempts: 11}, hedge: {attempts: 13}", "multiply to 1001 attempts"},
		{"rate_limit: {burst: 2}", "needs a rate"},
		{"hedge: {attempts: 10}, hedge: {attempts: 100}", ""},
		{strings.Repeat("dedupe,", 64), ""},
		{strings.Repeat("dedupe,", 65), "65 layers are more than the limit of 64"},
	} {
		_, err := Parse("x.yaml", []byte("["+c.layers+"]"))
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%.60s: got %v, want %q", c.layers, err, c.want)
		}
	}
}

func TestNamedStrategiesTakeTheClientBlock(t *testing.T) {
	const waits = "up to 7 attempts, doubling from 5s up to 9s"
	const timeout = "time out after 3s"
	shared := Shared{Instances: 6, Attempts: 7, Base: 5 * time.Second, Cap: 9 * time.Second, Timeout: 3 * time.Second}
	for name, want := range map[string]string{
		"none":           timeout,
		"naive":          "up to 7 attempts, with no wait, ignoring Retry-After, on any, even for unkeyed writes; " + timeout,
		"backoff":        waits + ", no jitter; " + timeout,
		"backoff+jitter": waits + ", full jitter; " + timeout,
		"breaker":        waits + ", full jitter; a breaker that opens for 2s on 5 failures in a row; " + timeout,
		"budget":         waits + ", full jitter, within a budget of 10% of calls; " + timeout,
		"resilient": "fall back to a degraded answer, and re-check after 5s; cache answers for 10m; share equal reads in flight; " +
			"give writes an idempotency key; time out after 30s; " + waits + ", full jitter, within a budget of 20% of calls; " +
			"a breaker that opens for 2s when 50% of 20 or more replies in 2s fail, on timeout/connect; " + timeout,
	} {
		s, err := Strategy{Name: name}.Resolve(shared)
		if err != nil || s.Describe() != want || s.Name != name || s.Instances != 6 {
			t.Errorf("%s gave %s of %d instances, %v:\n got %s\nwant %s", name, s.Name, s.Instances, err, s.Describe(), want)
		}
	}
}

func TestAStrategysOwnSettingsComeFirst(t *testing.T) {
	s, err := mustParse(t, "{name: naive, instances: 3, layers: [timeout: 9s]}").Resolve(*Default[Shared]())
	if err != nil || s.Instances != 3 || s.Describe() != "time out after 9s" {
		t.Errorf("got %d instances of %q, %v", s.Instances, s.Describe(), err)
	}
}

func TestAnErrorNamesItsStrategy(t *testing.T) {
	for want, s := range map[string]Strategy{
		`strategy "mine"`:                   {Name: "mine", Layers: []LayerConfig{{}}},
		`strategy "custom"`:                 {Layers: []LayerConfig{{}}},
		`"backof" is not a named strategy,`: {Name: "backof"},
	} {
		if _, err := s.Resolve(*Default[Shared]()); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAHedgesAttemptsAreATrait(t *testing.T) {
	if got := mustParse(t, "[hedge: {attempts: 5}]").Traits().MostAttempts; got != 5 {
		t.Errorf("MostAttempts = %d, want 5", got)
	}
}

// lastReply is a rig that keeps the reply with which a call finished.
type lastReply struct {
	*rig
	reply Reply
}

func (l *lastReply) Finish(c *Call, r Reply) {
	l.reply = r
	l.rig.Finish(c, r)
}

// drive puts d, which wraps the rig, in the rig's place as the engine's driver.
func (r *rig) drive(layers string, d Driver) {
	var err error
	if r.e, err = NewEngine(mustParse(r.t, layers), 1, d); err != nil {
		r.t.Fatalf("%v", err)
	}
}

func TestAFallbackGivesItsOwnAnswer(t *testing.T) {
	r := &lastReply{rig: newRig(t, "none", status(503))}
	r.drive("[fallback: {status: 203, body: later, content_type: text/plain}]", r)
	r.read("a")
	if given := r.reply.Data.(*Fallback); r.reply.Status != 203 || given.Body != "later" || given.ContentType != "text/plain" {
		t.Errorf("got status %d and %+v", r.reply.Status, given)
	}
}

func TestAFallbackAnswers200ByDefault(t *testing.T) {
	r := &lastReply{rig: newRig(t, "none", status(503))}
	r.drive("[fallback]", r)
	r.read("a")
	if r.reply.Status != 200 {
		t.Errorf("got status %d", r.reply.Status)
	}
}

func TestRechecksWithNoRateGoWhenTheyAreDue(t *testing.T) {
	r := play(t, "fallback: {recheck: {after: 1ms, rate: unlimited, attempts: 1}}", "0s 0s 0s", Call{}, status(503))
	if len(r.sent) != 6 || slices.Max(r.sent) > 2*ms {
		t.Errorf("attempts at %v, want 3 re-checks within 2ms", r.sent)
	}
}

// silentResponse is the rules of a response that says nothing of its freshness, asked for at time 0.
type silentResponse struct{ CacheRules }

func (silentResponse) Freshness(_ any, ttl time.Duration) (asked, expires time.Duration, keep bool) {
	return 0, ttl, true
}

func (silentResponse) Accepts(_ any, now, expires time.Duration, _ bool) bool { return now < expires }

func TestTheTTLIsForAResponseThatDoesNotSay(t *testing.T) {
	tell(t, Call{Share: "a", Caching: silentResponse{}}, []story{{"ttl", "cache: 2s", "0s 1s 2s", script(status(200)), "0s 2s"}})
}

// stalling is a wire on which every body last moved at 1 s.
type stalling struct{ *rig }

func (s stalling) Progress(*Attempt) Progress { return Progress{Last: time.Second} }

func (stalling) Panicked(_ string, value any) any { return value }

func TestOnlyAnAttemptTimeoutStartsAgainWhenABodyMoves(t *testing.T) {
	for layers, want := range map[string]string{
		"[timeout: 3s]":                         "timed out at 4s",
		"[timeout: 3s, dedupe]":                 "timed out at 4s",
		"[timeout: 3s, timeout: {connect: 1s}]": "timed out at 4s",
		"[timeout: 3s, retry: 1]":               "timed out at 3s",
	} {
		r := newRig(t, "none", slow(time.Hour))
		r.drive(layers, stalling{r})
		r.read("a")
		r.expect(t, "0s", want)
	}
}

func TestALaterTimeoutInsideKeepsTheConnectLimit(t *testing.T) {
	r := play(t, "timeout: {connect: 1s}, timeout: 5s", "0s", Call{}, status(200))
	if got := r.attempts[0].Connect; got != time.Second {
		t.Errorf("Connect = %v, want 1s", got)
	}
}
