package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/herdlab/herdlab/client"
)

// A stream's reads start small, as most bodies of unknown length are.
const firstChunk, largestChunk = 2 << 10, 64 << 10

type streamKey struct{}

// AsStream returns a context that marks a request as a stream, such as a watch or a log
// that is followed. Its response is handed over as soon as the headers come, it is never
// shared, and its bodies may be silent for any length of time.
func AsStream(ctx context.Context) context.Context {
	return context.WithValue(ctx, streamKey{}, true)
}

// stream is a response's body that is handed over before it has all come. A goroutine
// reads the base's body, so that a wait can be ended whatever that body does.
type stream struct {
	attempt *attempt
	source  *http.Response
	chunks  chan chunk
	silence time.Duration // the longest wait for a chunk, or 0

	closeSource func() error
	// These are set when the stream is given to its caller.
	head    *http.Response // is given the trailers at the end
	unwatch func() bool

	unread []byte
	err    error
}

type chunk struct {
	data []byte
	err  error
}

func newStream(a *attempt, source *http.Response, silence time.Duration) *stream {
	s := &stream{attempt: a, source: source, chunks: make(chan chunk), silence: silence, closeSource: sync.OnceValue(source.Body.Close)}
	go s.pump(source.Body)
	return s
}

// pump fills one buffer while the other is being read.
func (s *stream) pump(body io.Reader) {
	var filling, lent []byte
	for size := firstChunk; ; filling, lent = lent, filling {
		if len(filling) < size {
			filling = make([]byte, size)
		}
		var (
			n   int
			err error
		)
		panicked := protect("the response's body", func() {
			for n == 0 && err == nil && s.attempt.ctx.Err() == nil {
				n, err = body.Read(filling)
			}
		})
		if panicked != nil {
			err = panicked
		}
		select {
		case s.chunks <- chunk{filling[:n], err}:
		case <-s.attempt.ctx.Done():
			return
		}
		if err != nil || n == 0 {
			return
		}
		if n == size {
			size = min(4*size, largestChunk)
		}
	}
}

// readAhead gathers the body until it ends, passes limit bytes, or has taken longer than
// window. It reports whether the body has ended, well or badly.
func (s *stream) readAhead(limit int64, window time.Duration) (ended bool) {
	timer := time.NewTimer(window)
	defer timer.Stop()
	for s.err == nil && int64(len(s.unread)) <= limit {
		select {
		case c := <-s.chunks:
			s.unread = append(s.unread, c.data...)
			s.err = c.err
		case <-s.attempt.ctx.Done():
			s.err = context.Cause(s.attempt.ctx)
		case <-timer.C:
			return false
		}
	}
	return s.err != nil
}

// giveTo makes the stream the body of head, until ctx ends.
func (s *stream) giveTo(ctx context.Context, head *http.Response) {
	s.head = head
	s.unwatch = context.AfterFunc(ctx, func() { s.attempt.cancel(context.Cause(ctx)) })
	head.Body = s
}

func (s *stream) Read(p []byte) (int, error) {
	for len(s.unread) == 0 && s.err == nil && len(p) > 0 {
		c := s.next()
		s.unread, s.err = c.data, c.err
		if s.err != nil {
			s.end()
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	if len(s.unread) > 0 {
		return n, nil
	}
	return n, s.err
}

// next waits for a chunk. Only the time spent here is silence, so a slow reader is in no danger.
func (s *stream) next() chunk {
	a := s.attempt
	var timer *time.Timer
	var expired <-chan time.Time
	if s.silence > 0 {
		timer = time.NewTimer(s.silence)
		defer timer.Stop()
		expired = timer.C
	}
	for {
		select {
		case c := <-s.chunks:
			return c
		case <-a.ctx.Done():
			return chunk{err: context.Cause(a.ctx)}
		case <-expired:
		}
		// A server may wait for more of the request's body before it goes on.
		left := a.progress().Last + s.silence - a.call.driver.t.now()
		if left <= 0 {
			return chunk{err: &Error{Failure: client.TimedOut, By: "timeout", Attempts: a.number,
				Err: fmt.Errorf("the response's body was silent for %v", s.silence)}}
		}
		timer.Reset(left)
	}
}

// end is called once the body has given its last chunk or its error.
func (s *stream) end() {
	s.attempt.call.invalidate(nil) // a write may take effect as late as this
	s.unwatch()
	s.attempt.cancel(nil)
	if !errors.Is(s.err, io.EOF) {
		_ = s.closeSource()
	} else if s.head.Trailer == nil {
		s.head.Trailer = s.source.Trailer
	} else {
		maps.Copy(s.head.Trailer, s.source.Trailer)
	}
}

func (s *stream) abandon() {
	s.attempt.cancel(nil)
	_ = s.closeSource()
}

func (s *stream) Close() error {
	s.unwatch()
	defer s.attempt.cancel(http.ErrBodyReadAfterClose)
	return s.closeSource()
}
