package transport

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/herdlab/herdlab/client"
)

// DegradedHeader is set on a fallback or stale answer, to the name of the layer
// that gave it.
const DegradedHeader = "Herdlab-Degraded"

// readAheadLimit is how long a body of unknown length may take before it counts as a
// stream. Nothing else tells a compressed answer from a feed that never ends.
const readAheadLimit = 250 * time.Millisecond

// response is what came back from one attempt. Unless it is open it is read-only,
// and many calls may be given it.
type response struct {
	head      *http.Response
	body      []byte
	cut       error   // what ended the body early, if anything did
	stream    *stream // in place of body
	upgraded  bool    // head.Body is a connection
	freshness *freshness
}

// isOpen reports whether the response holds a connection, and must be closed.
func (r *response) isOpen() bool { return r.stream != nil || r.upgraded }

func (r *response) close() {
	if r.stream != nil {
		r.stream.attempt.cancel(nil)
		_ = r.stream.closeWhenIdle()
	} else {
		r.head.Body.Close()
	}
}

// readResponse reads a small body whole, so that one that is cut or stalls fails
// its attempt and can be retried, and so that the connection is free again.
func (a *attempt) readResponse(raw *http.Response) *response {
	c := a.call
	t := c.driver.t
	r := &response{head: raw}
	switch {
	case raw.Body == nil:
	case raw.StatusCode == http.StatusSwitchingProtocols:
		r.upgraded = true
	case raw.Body == http.NoBody || c.req.Method == http.MethodHead:
		raw.Body.Close()
	case raw.StatusCode < 300 && (c.marked || c.req.Method == http.MethodConnect || isEventStream(raw.Header)):
		r.startStream(a, 0)
	case raw.ContentLength > t.options.MaxBuffer, raw.StatusCode < 300 && a.uploading():
		r.startStream(a, c.driver.silence)
	case raw.ContentLength > 0 && (raw.StatusCode < 300 || t.harness.Exact):
		r.readDeclared(a)
	default: // also any error or redirect, whose status must not wait for a body that stalls
		r.startStream(a, c.driver.silence)
		if s := r.stream; s.readAhead(t.options.MaxBuffer, a.readAheadWindow()) {
			_ = s.closeWhenIdle()
			r.stream = nil
			r.setBody(s.unread, s.err)
			if r.cut == nil {
				r.head.Trailer = raw.Trailer
			}
		}
	}
	if !r.isOpen() {
		r.head.Body, r.head.Request = nil, nil // a cache must not keep them alive
	}
	return r
}

func isEventStream(header http.Header) bool {
	const media = "text/event-stream"
	value := header.Get("Content-Type")
	return len(value) >= len(media) && strings.EqualFold(value[:len(media)], media)
}

// readAheadWindow leaves time to hand a stream over before any timeout passes.
func (a *attempt) readAheadWindow() time.Duration {
	d := a.call.driver
	now := d.lock()
	defer d.unlock()
	if a.pending == nil {
		return 0
	}
	return min(readAheadLimit, (a.pending.Deadline()-now)/2)
}

// startStream gives the response a head of its own, as the base writes trailers into the
// original on the goroutine that reads.
func (r *response) startStream(a *attempt, silence time.Duration) {
	source := r.head
	head := *source
	head.Trailer = source.Trailer.Clone()
	r.head = &head
	r.stream = newStream(a, source, silence)
}

// readDeclared reads a body to its end, which also brings its trailers. One that
// is longer than it declared, as under a base that decodes it, becomes a stream.
func (r *response) readDeclared(a *attempt) {
	body := r.head.Body
	t := a.call.driver.t
	unwatch := func() bool { return true }
	if !t.base.standard && !t.harness.Exact {
		ended := make(chan struct{})
		defer close(ended)
		unwatch = context.AfterFunc(a.ctx, func() { closeAfterRead(ended, body.Close) })
	}
	content := make([]byte, 0, r.head.ContentLength+1)
	var err error
	for err == nil && len(content) < cap(content) {
		var n int
		n, err = body.Read(content[len(content):cap(content)])
		content = content[:len(content)+n]
		if n > 0 && err == nil {
			a.heard.Store(int64(t.now()))
		}
	}
	switch {
	case !unwatch():
		r.cut = context.Cause(a.ctx)
	case err == nil:
		r.startStream(a, a.call.driver.silence)
		r.stream.unread = content
	default:
		body.Close()
		r.setBody(content, err)
	}
}

func (r *response) setBody(content []byte, end error) {
	r.body = content
	if !errors.Is(end, io.EOF) {
		r.cut = end
	}
}

// respond builds the caller's own response from a reply that has one.
func (c *call) respond(reply *client.Reply) *http.Response {
	var resp *http.Response
	switch data := reply.Data.(type) {
	case *response:
		resp = data.open(c.caller, data.isOpen() || !c.driver.traits.Shares)
		if reply.By == "cache" && data.freshness != nil {
			resp.Header.Set("Age", strconv.FormatInt(int64(data.freshness.age(c.driver.t.now())/time.Second), 10))
		}
	case *client.Fallback:
		resp = newResponse(reply.Status, data.Body)
		resp.Header.Set("Content-Type", data.ContentType)
		if c.caller.Method == http.MethodHead {
			resp.Body = http.NoBody
		}
	default: // from a layer of the user's own
		resp = newResponse(reply.Status, "")
	}
	if reply.Degraded {
		resp.Header.Set(DegradedHeader, reply.By)
	}
	resp.Request = c.caller
	return resp
}

// open returns the response for one caller. Own says that no other is given it.
func (r *response) open(req *http.Request, own bool) *http.Response {
	resp := r.head
	if !own {
		shared := *resp
		shared.Header, shared.Trailer = resp.Header.Clone(), resp.Trailer.Clone()
		resp = &shared
	}
	if resp.Header == nil {
		resp.Header = http.Header{}
	}
	switch {
	case r.upgraded:
	case r.stream != nil:
		r.stream.giveTo(req.Context(), resp)
	case r.cut != nil:
		resp.Body = io.NopCloser(io.MultiReader(bytes.NewReader(r.body), failingReader{r.cut}))
	case len(r.body) == 0:
		resp.Body = http.NoBody
	default:
		body := new(wholeBody)
		body.Reset(r.body)
		resp.Body = body
	}
	return resp
}

func newResponse(status int, body string) *http.Response {
	status = cmp.Or(status, http.StatusOK)
	return &http.Response{
		Status: strconv.Itoa(status) + " " + http.StatusText(status), StatusCode: status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{},
		Body: io.NopCloser(strings.NewReader(body)), ContentLength: int64(len(body)),
	}
}

type wholeBody struct{ bytes.Reader }

func (*wholeBody) Close() error { return nil }

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }
