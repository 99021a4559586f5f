package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/herdlab/herdlab/client"
)

// A stream's reads start small, as most bodies of unknown length are.
const firstChunk, largestChunk = 2 << 10, 64 << 10

// closeGrace is how long a read that ignores its context may put off the closing of its body.
const closeGrace = 250 * time.Millisecond

type streamKey struct{}

// AsStream returns a context that marks a request as a stream, such as a watch or a log
// that is followed. Its response is handed over as soon as the headers come, it is never
// shared, and its bodies may be silent for any length of time.
func AsStream(ctx context.Context) context.Context {
	return context.WithValue(ctx, streamKey{}, true)
}

// stream is a response's body that is handed over before it has all come. A goroutine
// reads the base's body on request, so that a wait can be ended whatever that body does.
type stream struct {
	attempt *attempt
	source  *http.Response
	silence time.Duration // the longest wait for a chunk, or 0

	wanted  chan struct{} // asks the goroutine for a chunk
	chunks  chan chunk
	pending atomic.Bool   // a chunk has been asked for, and not yet taken
	stopped chan struct{} // closed when the goroutine ends

	closeSource func() error
	// These are set when the stream is given to its caller.
	head    *http.Response // is given the trailers at the end
	unwatch func() bool

	unread []byte
	err    error
}

type chunk struct {
	data []byte // valid until the next is asked for
	err  error
}

func newStream(a *attempt, source *http.Response, silence time.Duration) *stream {
	s := &stream{
		attempt: a, source: source, silence: silence, closeSource: sync.OnceValue(source.Body.Close),
		wanted: make(chan struct{}, 1), chunks: make(chan chunk, 1), stopped: make(chan struct{}),
	}
	go s.pump(source.Body)
	return s
}

// pump reads a chunk for each request, until the body or the attempt ends.
func (s *stream) pump(body io.Reader) {
	defer close(s.stopped)
	var (
		buffer []byte
		c      chunk
	)
	for c.err == nil {
		select {
		case <-s.wanted:
		case <-s.attempt.ctx.Done():
			return
		}
		if len(c.data) == len(buffer) && len(buffer) < largestChunk {
			buffer = make([]byte, min(max(4*len(buffer), firstChunk), largestChunk))
		}
		c = readChunk(s.attempt.ctx, body, buffer)
		s.chunks <- c
	}
}

// readChunk reads at least one byte, or else gives an error.
func readChunk(ctx context.Context, body io.Reader, buffer []byte) chunk {
	var (
		n   int
		err error
	)
	panicked := protect("the response's body", func() {
		for n == 0 && err == nil && ctx.Err() == nil {
			n, err = body.Read(buffer)
		}
	})
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return chunk{buffer[:n], cmp.Or(panicked, err)}
}

// await returns the next chunk, or false if expired comes first.
func (s *stream) await(expired <-chan time.Time) (chunk, bool) {
	ctx := s.attempt.ctx
	if !s.pending.Swap(true) {
		s.wanted <- struct{}{}
	}
	select {
	case c := <-s.chunks:
		s.pending.Store(false)
		return c, true
	case <-ctx.Done():
		return chunk{err: context.Cause(ctx)}, true
	case <-expired:
		return chunk{}, false
	}
}

// readAhead gathers the body until it ends, passes limit bytes, or has taken longer than
// window. It reports whether the body has ended, well or badly.
func (s *stream) readAhead(limit int64, window time.Duration) (ended bool) {
	timer := time.NewTimer(window)
	defer timer.Stop()
	for s.err == nil && int64(len(s.unread)) <= limit {
		c, ok := s.await(timer.C)
		if !ok {
			return false
		}
		s.unread = append(s.unread, c.data...)
		s.err = c.err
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
		if c, ok := s.await(expired); ok {
			return c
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
		_ = s.closeWhenIdle()
	} else if s.head.Trailer == nil {
		s.head.Trailer = s.source.Trailer
	} else {
		maps.Copy(s.head.Trailer, s.source.Trailer)
	}
}

func (s *stream) Close() error {
	s.unwatch()
	defer s.attempt.cancel(http.ErrBodyReadAfterClose)
	return s.closeWhenIdle()
}

// closeWhenIdle closes the base's body: now, or once the attempt's end has stopped a read.
func (s *stream) closeWhenIdle() error {
	if !s.pending.Load() {
		return s.closeSource()
	}
	go closeAfterRead(s.stopped, s.closeSource)
	return nil
}

// closeAfterRead closes a body when its read has ended, since a wrapper's body need not be
// safe to close during one. After closeGrace it closes it all the same, to end the read.
func closeAfterRead(ended <-chan struct{}, closeBody func() error) {
	select {
	case <-ended:
	case <-time.After(closeGrace):
	}
	_ = protect("the response's body", func() { _ = closeBody() })
}
