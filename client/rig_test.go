package client

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/herdlab/herdlab/internal/timers"
)

const ms = time.Millisecond

type fataler interface{ Fatalf(string, ...any) }

func mustParse(t fataler, text string) Strategy {
	s, err := Parse("test.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v", err)
	}
	return s
}

// answer is a reply and how long it takes.
type answer struct {
	Reply
	after time.Duration
}

// rig drives an engine in virtual time, and fails on any breach of the Driver contract.
type rig struct {
	t                  fataler
	e                  *Engine
	now                time.Duration
	due                timers.Queue[func()]
	wire               func(*Attempt) answer
	sent               []time.Duration
	attempts           []Attempt
	events             []Event
	endings            []string
	finished, released map[*Call]int
}

// newRig answers with the script, whose last entry repeats.
func newRig(t fataler, stack string, script ...answer) *rig {
	r := &rig{t: t, finished: map[*Call]int{}, released: map[*Call]int{}}
	r.wire = func(*Attempt) answer { return script[min(len(r.sent), len(script))-1] }
	var err error
	if r.e, err = NewEngine(mustParse(t, stack), 1, r); err != nil {
		t.Fatalf("%v", err)
	}
	return r
}

func (r *rig) at(t time.Duration, do func()) *timers.Handle {
	h := new(timers.Handle)
	r.due.Set(h, t, do)
	return h
}

func (r *rig) submit(t time.Duration, c Call) *Call {
	r.at(t, func() { r.e.Submit(r.now, &c) })
	return &c
}

func (r *rig) Send(a *Attempt) {
	r.sent, r.attempts = append(r.sent, r.now), append(r.attempts, *a)
	if reply := r.wire(a); reply.after < 0 {
		r.e.Deliver(r.now, a, reply.Reply)
	} else {
		a.Data = r.at(r.now+reply.after, func() { r.e.Deliver(r.now, a, reply.Reply) })
	}
}

func (r *rig) Drop(a *Attempt, _ bool) { r.due.Stop(a.Data.(*timers.Handle)) }

func (r *rig) Finish(c *Call, reply Reply) {
	if r.finished[c]++; r.finished[c] > 1 || r.released[c] > 0 {
		r.t.Fatalf("a call finished twice, or after its release")
	}
	r.endings = append(r.endings, fmt.Sprintf("%v at %v", reply, r.now))
}

func (r *rig) Release(c *Call) {
	if r.released[c]++; r.released[c] > 1 || r.finished[c] != 1 {
		r.t.Fatalf("a call was released twice, or before it finished")
	}
}

func (r *rig) Event(e Event) { r.events = append(r.events, e) }

func (r *rig) run() {
	for next := min(r.due.Next(), r.e.Next()); next < Never; next = min(r.due.Next(), r.e.Next()) {
		if r.now = next; r.due.Next() == next {
			r.due.Pop()()
		} else {
			r.e.Advance(next)
		}
	}
}

func (r *rig) expect(t *testing.T, sent, endings string) {
	t.Helper()
	if got := strings.Trim(fmt.Sprint(r.sent), "[]"); got != sent {
		t.Errorf("attempts at %q, want %q", got, sent)
	}
	if got := strings.Join(r.endings, ", "); got != endings {
		t.Errorf("endings %q, want %q", got, endings)
	}
}

func status(code int) answer { return answer{Reply: Reply{Status: code}} }

func slow(d time.Duration) answer { return answer{Reply{Status: 200}, d} }

var wall = time.Date(2027, 1, 2, 9, 5, 0, 0, time.UTC)

// headed is a response with headers, given as name and value in turn.
func headed(code int, pairs ...string) answer {
	a := status(code)
	header := http.Header{}
	for pair := range slices.Chunk(pairs, 2) {
		header.Add(pair[0], pair[1])
	}
	a.ReadHTTPHeader(header, wall)
	return a
}

func hinted(code int, value string) answer { return headed(code, "Retry-After", value) }

var cutSuccess = answer{Reply: Reply{Failure: Broken, Cut: true}}

// cut is an error response whose body is cut short.
func cut(a answer) answer {
	a.Cut = true
	return a
}
