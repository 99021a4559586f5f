package client

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestDefaultsAreThoseOfTheirSources(t *testing.T) {
	for layer, want := range map[string]string{
		"reconnect": "refuse calls after a failure to connect, for 1s growing ×1.6 up to 2m", // gRPC's connection backoff
		"throttle":  "throttle to 2× what the provider accepted in the last 2m",              // Site Reliability Engineering
	} {
		if got := mustParse(t, "["+layer+"]").Describe(); got != want {
			t.Errorf("%s:\n got %s\nwant %s", layer, got, want)
		}
	}
}

// These two cannot be run against their libraries, so they are held to the documented defaults.
func TestEnvoyAndDotnetHaveTheirDocumentedFigures(t *testing.T) {
	for name, figures := range map[string][]string{
		"envoy": {"time out after 15s; up to 2 attempts, doubling from 25ms up to 250ms,", ", 3 retries at a time;", "connect within 5s"},
		"dotnet": {
			"at most 1000 at once; time out after 30s; up to 4 attempts, doubling from 2s,",
			"opens for 5s when 10% of 100 or more replies in 30s fail", "time out after 10s",
		},
	} {
		s, err := Strategy{Name: name}.Resolve(*Default[Shared]())
		for _, figure := range figures {
			if !strings.Contains(s.Describe(), figure) {
				t.Errorf("%s lacks %q: %s, %v", name, figure, s.Describe(), err)
			}
		}
	}
}

func TestEdgesOfWaits(t *testing.T) {
	ok, down, hang := status(200), status(503), slow(time.Hour)
	tell(t, Call{Share: "a"}, []story{
		{"a cut 400 is an error", "retry: {attempts: 2, base: 0s, cut_errors: broken}", "0s", script(cut(status(400))), "0s 0s"},
		{"and can be final", "retry: {base: 0s, on: [400], cut_errors: give-up}", "0s", script(cut(status(400))), "0s"},
		{"instant failures begin to pause", "retry: {attempts: 18, base: 0s}", "0s", script(down), strings.Repeat("0s ", 16) + "1ms 2ms"},
		{"a quota with no reset is no hint", "retry: {attempts: 2, jitter: none, retry_after: {mode: replace, forms: [reset]}}", "0s",
			script(headed(429, "X-RateLimit-Remaining", "0")), "0s 1s"},
		{"hedges have no budget by default", "hedge: {after: 1s, attempts: 13}", "0s", script(hang), "0s 1s 2s 3s 4s 5s 6s 7s 8s 9s 10s 11s 12s"},
		{"a budget has 10 in hand", "hedge: {after: 1s, attempts: 13, budget: 100%}", "0s", script(hang), "0s 1s 2s 3s 4s 5s 6s 7s 8s 9s 10s"},
		{"a used-up quota is trusted for a minute", "rate_limit: {follow: true, max_wait: none}", "0s 1s",
			script(headed(200, "RateLimit", "a;r=0;t=90"), ok), "0s 1m0s"},
		{"a re-check does not wait over an hour", "fallback: {recheck: 1s}", "0s", script(hinted(503, "3601")), "0s"},
	})
}

func TestAWaitThatWouldEndWithTheTimeoutIsNotBegun(t *testing.T) {
	r := play(t, "timeout: 1s, retry: {jitter: none}", "0s", Call{}, status(503))
	r.expect(t, "0s", "503 at 0s")
	r = play(t, "timeout: 1s, rate_limit: 1/s", "0s 0s", Call{}, slow(ms))
	r.expect(t, "0s", "rejected by rate_limit at 0s, 200 at 1ms")
}

func TestARecheckWaitsForARetryAfterOfAnHour(t *testing.T) {
	if r := play(t, "fallback: {recheck: 1s}", "0s", Call{}, hinted(503, "3600"), status(200)); len(r.sent) != 2 || r.sent[1] < time.Hour {
		t.Errorf("attempts at %v", r.sent)
	}
}

func TestARechecksWaitStopsAtEightTimes(t *testing.T) {
	r := play(t, "fallback: {recheck: 1s}", "0s", Call{}, status(503))
	if len(r.sent) != 6 || r.sent[5]-r.sent[4] < 8*time.Second || r.sent[5]-r.sent[4] > 16*time.Second {
		t.Errorf("attempts at %v, want 5 re-checks, the last after 8 to 16 s", r.sent)
	}
}

func TestEventsGiveTheLengthOfAWait(t *testing.T) {
	r := play(t, "rate_limit: 1/s", "5s 5s", Call{}, status(200))
	if e := r.events[0]; e.Kind != EventQueue || e.Wait != time.Second {
		t.Errorf("got %#v, want a wait of 1s in the queue", e)
	}
	r = play(t, "fallback: {recheck: 1s}", "5s", Call{}, status(503), status(200))
	if e := r.events[2]; e.Kind != EventRecheckDone || e.Wait != r.sent[1]-r.sent[0] {
		t.Errorf("got %#v after attempts at %v", e, r.sent)
	}
}

func TestOnlyAnAttemptBesideAnotherIsAHedge(t *testing.T) {
	r := play(t, "hedge: 1s", "0s", Call{Share: "a"}, slow(time.Hour))
	if r.attempts[0].Hedge || !r.attempts[1].Hedge {
		t.Errorf("attempts %+v", r.attempts)
	}
}

func TestWhichStatusesAreCached(t *testing.T) {
	for code, attempts := range map[int]int{200: 1, 202: 2, 203: 1, 206: 2, 207: 1, 299: 1, 300: 2, 404: 2} {
		if r := play(t, "cache", "0s 1s", Call{Share: "a"}, status(code)); len(r.sent) != attempts {
			t.Errorf("%d: attempts at %v, want %d", code, r.sent, attempts)
		}
	}
}

// drops is a rig that notes whether each dropped attempt had timed out.
type drops struct {
	*rig
	timedOut []bool
}

func (d *drops) Drop(a *Attempt, timedOut bool) {
	d.timedOut = append(d.timedOut, timedOut)
	d.rig.Drop(a, timedOut)
}

func TestSharedWorkEndsAsItsLastCallerDid(t *testing.T) {
	for abortAt, want := range map[time.Duration]bool{time.Second: false, time.Minute: true} {
		r := &drops{rig: newRig(t, "none", slow(time.Hour))}
		r.drive("[timeout: 2s, dedupe]", r)
		call := r.submit(0, Call{Share: "a"})
		r.at(abortAt, func() { r.e.Abort(r.now, call) })
		r.run()
		if !slices.Equal(r.timedOut, []bool{want}) {
			t.Errorf("aborted at %v: timed out is %v, want %v", abortAt, r.timedOut, want)
		}
	}
}

func TestEdgesOfHeaders(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		headers     []string
		hint, reset time.Duration
	}{
		{[]string{"Retry-After", "Sat, 02 Jan 2027 09:59:60 GMT"}, 55 * time.Minute, 0},
		{[]string{"Retry-After", "Sat, 02 Jan 2027 09:05:04 GMT", "Date", "Sat, 02 Jan 2027 09:04:59 GMT"}, 5 * s, 0},
		{[]string{"Retry-After", strings.Repeat("9", 400)}, Never, 0},
		{[]string{"RateLimit", `a;r=1;t=5;pk="x;r=0;"`}, 0, 5 * s},
		{[]string{"RateLimit", `a;r=1;t=5;pk="\";r=0;"`}, 0, 5 * s},
		{[]string{"RateLimit", `a;r=1;t=soon`}, 0, 0},
		{[]string{"X-RateLimit-Remaining", "1"}, 0, 0},
	} {
		if r := headed(429, c.headers...); r.RetryAfter != c.hint || r.Reset != c.reset {
			t.Errorf("%.80q: got %#v", c.headers, r.Reply)
		}
	}
}

func TestLoadNamesAStrategyAfterItsFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "signup.yaml")
	if _, err := Load(path); err == nil {
		t.Error("a missing file was loaded")
	}
	if err := os.WriteFile(path, []byte("- timeout: 2s"), 0o600); err != nil {
		t.Fatal(err)
	}
	if s, err := Load(path); err != nil || s.Name != "signup" || s.Describe() != "time out after 2s" {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestValuesBeyondTheLastHaveNames(t *testing.T) {
	got := []string{EventNote.String(), (EventNote + 1).String(), Aborted.String(), (Aborted + 1).String()}
	if want := []string{"note", "event-17", "aborted", "failure 7"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// panicsOnce panics in its first Start.
type panicsOnce struct {
	Passthrough
	starts, cancels int
}

func (l *panicsOnce) Start(f *Frame) {
	l.starts++
	if l.starts == 1 {
		panic("once")
	}
	f.Call()
}

func (l *panicsOnce) Cancel(*Frame) { l.cancels++ }

func TestOnAWireAPanicFailsOneCall(t *testing.T) {
	r, layer := newRig(t, "none", status(200)), new(panicsOnce)
	var err error
	r.e, err = NewEngine(Strategy{Layers: []LayerConfig{{Custom: &Custom{New: func() Layer { return layer }}}}}, 1, stalling{r})
	if err != nil {
		t.Fatal(err)
	}
	r.read("a", "a")
	r.expect(t, "1s", "transport error at 0s, 200 at 1s")
	if layer.cancels != 1 {
		t.Errorf("Cancel was called %d times, want once", layer.cancels)
	}
}

// datedResponse is the rules of a call whose responses hold the time at which they were
// asked for, or nil if they must not be kept.
type datedResponse struct{ silentResponse }

func (datedResponse) Freshness(data any, ttl time.Duration) (asked, expires time.Duration, keep bool) {
	asked, keep = data.(time.Duration)
	if !keep {
		return time.Hour, 0, false
	}
	return asked, asked + ttl, true
}

func TestTheLatestRequestDecidesWhatIsCached(t *testing.T) {
	const s = time.Second
	asked := func(at, takes time.Duration) answer { return answer{Reply{Status: 200, Data: at}, takes} }
	tell(t, Call{Share: "a", Caching: datedResponse{}}, []story{
		{"an overtaken answer is dropped", "cache: 10s", "0s 1s 10500ms", script(asked(0, 5*s), asked(s, 0)), "0s 1s"},
		{"one that may not be kept clears it", "cache: 10s", "0s 1s 6s", script(asked(0, 2*s), slow(3*s)), "0s 1s 6s"},
	})
}
