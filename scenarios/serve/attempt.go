package serve

import (
	"hash/maphash"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/results"
)

// attempt is what is kept of one request. It holds none of the client's text,
// only fingerprints that mean nothing outside this process.
type attempt struct {
	// Known on arrival.
	arrived  time.Duration
	method   string // a standard one, or OTHER
	write    bool
	given    int64           // the call that Options.CallOf named
	identity server.Identity // from the Herdlab-Attempt header
	endpoint uint64          // the method and the path
	request  uint64          // who asked for what: all that a retry would repeat
	trace    uint64          // the trace of the traceparent header
	key      uint64          // the idempotency key
	ignored  bool            // it came before time zero, or CallOf left it out

	// Known at the end.
	ended     time.Duration
	answer    results.Answer
	work      recorder.Work
	cause     fakeprovider.Cause
	route     *route
	serial    uint64
	apiKey    uint64
	abandoned bool // the client stopped waiting
	stopped   bool // cut short by Close

	// An attempt for the upstream ends once both the provider and the proxy have had their say.
	observed, forwarded, done bool
	upstream                  results.Answer

	// The joiner's notes.
	sighting *sighting
	ordinal  int
	follows  bool // the same request had just failed

	// The book's notes.
	call     *call
	sent     results.Sent
	followed time.Duration // when its call's next attempt came, or 0
}

// TraceHeader is the W3C header by which attempts are joined to calls, in canonical form.
const TraceHeader = "Traceparent"

// TraceID returns the trace of a traceparent header, or "" if it has none.
func TraceID(traceparent string) string {
	const from, to = 3, 35
	if len(traceparent) < 55 || traceparent[from-1] != '-' || traceparent[to] != '-' || strings.Trim(traceparent[from:to], "0") == "" {
		return ""
	}
	return traceparent[from:to]
}

// fingerprinter reads requests. It is safe for concurrent use.
type fingerprinter struct {
	seed maphash.Seed
	// sender lists the headers that tell one user's requests from another's.
	sender []string
}

func newFingerprinter(keyHeader string) fingerprinter {
	f := fingerprinter{maphash.MakeSeed(), []string{"Authorization", "Cookie", "User-Agent", server.APIKeyHeader, server.UserHeader, server.IPHeader}}
	if keyHeader != "" {
		f.sender = append(f.sender, http.CanonicalHeaderKey(keyHeader))
	}
	return f
}

func (f *fingerprinter) of(text string) uint64 {
	if text == "" {
		return 0
	}
	return maphash.String(f.seed, text)
}

func mix(a, b uint64) uint64 { return (a^a>>29)*0x9e3779b97f4a7c15 + b }

func first(h http.Header, canonicalName string) string {
	if values := h[canonicalName]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func (f *fingerprinter) read(r *http.Request, body []byte) attempt {
	a := attempt{method: "OTHER", write: true}
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		a.method, a.write = r.Method, false
	case http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete:
		a.method = r.Method
	}
	a.identity, _ = server.ParseIdentity(first(r.Header, server.AttemptHeader))
	a.trace = f.of(TraceID(first(r.Header, TraceHeader)))
	a.endpoint = mix(f.of(r.Method), f.of(r.URL.Path))

	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	a.request = mix(mix(a.endpoint, f.of(host)), f.of(r.URL.RawQuery))
	for _, name := range f.sender {
		a.request = mix(a.request, f.of(first(r.Header, name)))
	}
	if len(body) > 0 {
		a.request = mix(a.request, maphash.Bytes(f.seed, body))
	}
	if a.write {
		a.key = f.of(strings.Trim(first(r.Header, server.IdempotencyHeader), `"`))
	}
	return a
}

// outcomeOf says in one word how an attempt ended, for the metrics and the log.
func outcomeOf(a *attempt) string {
	switch {
	case a.stopped:
		return "stopped"
	case a.abandoned:
		return "abandoned"
	case a.answer.Failure != "":
		return string(a.answer.Failure)
	case a.answer.OK():
		return "ok"
	case a.answer.Status == http.StatusTooManyRequests:
		return "throttled"
	}
	return "error"
}

// answerOf returns what the client got from the provider itself.
func answerOf(res *fakeprovider.Response) results.Answer {
	answer := results.Answer{Status: res.Status, RetryAfter: res.RetryAfter.Wait, Hinted: res.RetryAfter.Valid}
	switch res.Failure {
	case fakeprovider.Intact:
	case fakeprovider.ConnRefused, fakeprovider.ConnTimeout:
		answer.Failure = results.Refused
	default:
		answer.Failure = results.Broken
	}
	return answer
}
