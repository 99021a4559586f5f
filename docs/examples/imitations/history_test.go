package imitations

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/herdlab/herdlab/client"
)

// epoch is where the clock of package synctest starts.
var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// step is what happens to one attempt.
type step struct {
	refused, reset bool // there is no response
	status         int
	cut            bool // the connection closes half-way through the body
	hint           hint
	shouldRetry    string // the value of X-Should-Retry and Stripe-Should-Retry, if any
}

// hint is a header that asks for a wait: a fixed text, or a date in some layout.
type hint struct {
	name, text string
	layout     string
	offset     time.Duration // of the date from now
}

var hints = func() []hint {
	all := []hint{{}, {}, {}, {}, {name: "Retry-After-Ms", text: "250"}}
	for _, text := range []string{"0", "1", "3", "60", "100", "200", "30000", "9999999999", "0.5", "2.5", "-5", "soon"} {
		all = append(all, hint{name: "Retry-After", text: text})
	}
	for _, layout := range []string{http.TimeFormat, "Monday, 02-Jan-06 15:04:05 GMT", time.ANSIC} {
		for _, offset := range []time.Duration{20 * time.Second, -time.Minute} {
			all = append(all, hint{name: "Retry-After", layout: layout, offset: offset})
		}
	}
	return all
}()

func (s step) header(now time.Time) http.Header {
	header := http.Header{}
	if s.hint.layout != "" {
		header.Set(s.hint.name, now.UTC().Add(s.hint.offset).Format(s.hint.layout))
	} else if s.hint.name != "" {
		header.Set(s.hint.name, s.hint.text)
	}
	if s.shouldRetry != "" {
		header.Set("X-Should-Retry", s.shouldRetry)
		header.Set("Stripe-Should-Retry", s.shouldRetry)
	}
	return header
}

// response returns the step as HTTP/1.1. It closes the connection, so that each
// attempt dials once.
func (s step) response(now time.Time) []byte {
	body := `{"error":{"message":"scripted"}}`
	if s.status == http.StatusOK {
		body = `{"object":"scripted"}`
	}
	var out bytes.Buffer
	fmt.Fprintf(&out, "HTTP/1.1 %d %s\r\n", s.status, http.StatusText(s.status))
	fmt.Fprintf(&out, "Connection: close\r\nContent-Type: application/json\r\nContent-Length: %d\r\n", len(body))
	_ = s.header(now).Write(&out) // a Buffer takes every write
	if s.cut {
		body = body[:len(body)/2]
	}
	out.WriteString("\r\n" + body)
	return out.Bytes()
}

// reply returns the step as a driver gives it to an engine.
func (s step) reply() client.Reply {
	switch {
	case s.refused:
		return client.Reply{Failure: client.ConnectFailed}
	case s.reset:
		return client.Reply{Failure: client.Broken}
	case s.cut && s.status == http.StatusOK:
		return client.Reply{Failure: client.Broken, Cut: true}
	}
	reply := client.Reply{Status: s.status, Cut: s.cut}
	reply.ReadHTTPHeader(s.header(epoch), epoch)
	return reply
}

func (s step) String() string {
	switch {
	case s.refused:
		return "(refused)"
	case s.reset:
		return "(reset)"
	case s.cut:
		return fmt.Sprintf("(%d cut %v)", s.status, s.header(epoch))
	}
	return fmt.Sprintf("(%d %v)", s.status, s.header(epoch))
}

// history is one call, and a step for more attempts than any library makes.
type history struct {
	method string
	keyed  bool // the caller gives an Idempotency-Key
	steps  [6]step
}

func (h history) String() string { return fmt.Sprintf("%s (keyed: %t) %v", h.method, h.keyed, h.steps) }

func (h history) header() http.Header {
	header := http.Header{}
	if h.keyed {
		header.Set("Idempotency-Key", "from-the-caller")
	}
	return header
}

func (h history) call() client.Call {
	idempotent := h.method == http.MethodPut || h.method == http.MethodDelete
	return client.Call{Write: h.method != http.MethodGet, Idempotent: idempotent, Keyed: h.keyed || idempotent}
}

var everyMethod = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

// session is the calls that one client makes in turn. They share its retry budget.
type session []history

const callsPerSession = 100

// randomSessions draws sessions that range from a failing provider to a nearly healthy
// one, so that budgets both run out and fill again.
func randomSessions(n int, methods []string) []session {
	sessions := make([]session, n)
	for seed := range sessions {
		dice := rand.New(rand.NewPCG(uint64(seed), 0))
		healthy := []float64{0.1, 0.3, 0.6, 0.9}[seed%4]
		for range callsPerSession {
			h := history{method: pick(dice, methods)}
			h.keyed = h.method == http.MethodPost && dice.IntN(2) == 0
			for i := range h.steps {
				h.steps[i] = randomStep(dice, healthy)
			}
			sessions[seed] = append(sessions[seed], h)
		}
	}
	return sessions
}

func randomStep(dice *rand.Rand, healthy float64) step {
	if dice.Float64() < healthy {
		return step{status: http.StatusOK}
	}
	switch dice.IntN(10) {
	case 0:
		return step{refused: true}
	case 1:
		return step{reset: true}
	case 2:
		return step{status: http.StatusOK, cut: true}
	}
	return step{
		status:      pick(dice, []int{400, 401, 404, 408, 409, 413, 429, 429, 429, 500, 501, 502, 503, 503, 503, 504, 529}),
		cut:         dice.IntN(6) == 0,
		hint:        pick(dice, hints),
		shouldRetry: pick(dice, []string{"", "", "", "", "", "", "true", "false"}),
	}
}

func pick[T any](dice *rand.Rand, from []T) T { return from[dice.IntN(len(from))] }
