package serve

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/internal/tally"
	"github.com/herdlab/herdlab/results"
)

// calls is a way to join attempts to calls.
type calls interface {
	arrive(*attempt)
	finish(*attempt)
	// close reports whether nearly all attempts were joined, and says how.
	close() (joined bool, notes []string)
}

// recording follows each attempt from its arrival to its end, and tells the
// recorder, the metrics and the log. The server calls it under its own lock,
// so it never calls the server.
type recording struct {
	prints fingerprinter
	routes routes
	callOf func(*http.Request, []byte) int64
	shards *Shards

	mu        sync.Mutex
	start     time.Time
	recorder  *recorder.Recorder
	habits    recorder.Habits
	calls     calls
	given     *givenCalls // calls, if the driver names them
	metrics   *metrics
	log       *attemptLog
	spare     []*attempt
	counts    Counts
	early     int64 // attempts before time zero
	uncounted int64 // attempts that were left out
	closed    bool
}

// Counts is what a Provider has seen since time zero.
type Counts struct {
	// Attempts have arrived. Of those that have ended, Throttled were answered
	// 429 and Failures got no real answer in some other way.
	Attempts, Throttled, Failures int64
	// Calls and Outcomes are those given to Begin and End.
	Calls    int64
	Outcomes results.PerOutcome[int64]
}

// forwarding is where the proxy finds a request's attempt.
type forwarding struct{ attempt *attempt }

type forwardingKey struct{}

// arrive is the server's Options.Tag.
func (r *recording) arrive(req *http.Request, body []byte) any {
	read := r.prints.read(req, body)
	if r.callOf != nil {
		read.given = r.callOf(req, body)
	} else if r.shards != nil {
		r.shards.read(&read, req, body)
	}
	f, _ := req.Context().Value(forwardingKey{}).(*forwarding)

	r.mu.Lock()
	defer r.mu.Unlock()
	var a *attempt
	if n := len(r.spare); n > 0 {
		a, r.spare = r.spare[n-1], r.spare[:n-1]
	} else {
		a = new(attempt)
	}
	*a = read
	if f != nil {
		f.attempt = a
	}
	if a.arrived = time.Since(r.start); r.shards != nil {
		r.shards.place(a)
	}
	if a.ignored = a.arrived < 0 || a.given < 0 || r.closed; a.ignored {
		if a.arrived < 0 {
			r.early++
		} else if a.given < 0 {
			r.uncounted++
		}
		return a
	}
	r.counts.Attempts++
	r.calls.arrive(a)
	return a
}

// recycle keeps an attempt for reuse, unless the proxy could still refer to it.
func (r *recording) recycle(a *attempt) {
	if r.routes.upstream == nil && len(r.spare) < hindsight {
		r.spare = append(r.spare, a)
	}
}

// observe is the server's Options.Observe.
func (r *recording) observe(o server.Observation) {
	a := o.Tag.(*attempt)
	r.mu.Lock()
	defer r.mu.Unlock()
	a.observed, a.route = true, r.routes.find(o.Endpoint, a.method)
	a.serial, a.apiKey, a.cause = o.Report.Serial, o.APIKey, o.Report.Cause
	a.ended, a.answer = o.Ended.Sub(r.start), answerOf(&o.Response)
	a.work = tally.WorkOf(&o.Report)
	a.work.Duplicate = false
	a.stopped, a.abandoned = o.Stopped && o.Left.IsZero(), !o.Left.IsZero()
	switch {
	case a.abandoned:
		a.ended, a.answer = o.Left.Sub(r.start), results.Answer{Failure: results.TimedOut}
	case a.stopped:
		a.answer = results.Answer{}
	case a.answer.OK() && a.route.header != nil:
		a.answer = withResponse(a.answer, a.route.status, a.route.header)
	}
	if a.route.status >= http.StatusBadRequest || a.route == r.routes.upstream {
		a.work.Committed = false
	}
	if a.route != r.routes.upstream || !a.answer.OK() || a.forwarded {
		r.end(a)
	}
}

// withResponse gives an answer the status and the Retry-After of a route or of the upstream.
func withResponse(answer results.Answer, status int, header http.Header) results.Answer {
	if answer.Status = status; status >= http.StatusBadRequest {
		reply := client.Reply{Status: status}
		reply.ReadHeaders(header.Get, time.Now())
		answer = tally.AnswerOf(&reply)
	}
	return answer
}

// forward wraps the server so that an attempt for the upstream is recorded
// with the upstream's answer, which comes after the provider's own.
func (r *recording) forward(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		ctx := context.WithValue(req.Context(), forwardingKey{}, new(forwarding))
		defer r.answered(ctx, 0, nil)
		next.ServeHTTP(w, req.WithContext(ctx))
	})
}

// answered notes the upstream's answer, or with status 0 that there will be none.
func (r *recording) answered(ctx context.Context, status int, header http.Header) {
	a := ctx.Value(forwardingKey{}).(*forwarding).attempt
	r.mu.Lock()
	defer r.mu.Unlock()
	if a == nil || a.forwarded || a.done {
		return
	}
	a.forwarded, a.upstream = true, withResponse(results.Answer{}, status, header)
	if !a.observed {
		return
	}
	if a.ended = time.Since(r.start); status == 0 {
		a.stopped, a.abandoned = r.closed, !r.closed
		if a.answer = (results.Answer{}); a.abandoned {
			a.answer.Failure = results.TimedOut
		}
	}
	r.end(a)
}

func (r *recording) end(a *attempt) {
	if a.done = true; a.answer.OK() && a.upstream.Status != 0 {
		a.answer = a.upstream
	}
	a.ended = max(a.ended, a.arrived)
	outcome := outcomeOf(a)
	r.metrics.count(a, outcome)
	if r.log != nil {
		r.log.add(a, outcome, r.start)
	}
	if a.ignored || r.calls == nil {
		return
	}
	switch {
	case a.answer.OK() || a.stopped:
	case a.answer.Status == http.StatusTooManyRequests:
		r.counts.Throttled++
	default:
		r.counts.Failures++
	}
	r.calls.finish(a)
	if r.given != nil {
		r.recycle(a)
	}
}

// route is what the record needs to know of an endpoint.
type route struct {
	// label is its template, never a client's own path.
	label    string
	method   string
	harmless bool
	// The response, if the scenario gives one.
	status int
	header http.Header
}

// once reports whether a write must take effect only once. By their definition
// it does no harm to repeat a PUT or a DELETE.
func (r *route) once(method string) bool {
	return !r.harmless && method != http.MethodPut && method != http.MethodDelete
}

type routes struct {
	byEndpoint map[uint64][]*route
	other      *route
	upstream   *route // other, if there is an upstream
}

func (rs *routes) add(path string, r *route) {
	key := fakeprovider.KeyOf(path)
	rs.byEndpoint[key] = append(rs.byEndpoint[key], r)
}

func (rs *routes) find(endpoint uint64, method string) *route {
	for _, r := range rs.byEndpoint[endpoint] {
		if r.method == "" || r.method == method {
			return r
		}
	}
	return rs.other
}
