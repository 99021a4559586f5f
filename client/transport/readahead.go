package transport

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"time"
)

// readAheadLimit is how long a body of unknown length may take before it counts as a
// stream. Nothing else tells a compressed answer from a feed that never ends.
const readAheadLimit = 250 * time.Millisecond

// readAhead returns the whole of a body of unknown length, or else, if it is
// large or slow, a stream that gives it from the start.
func readAhead(body io.ReadCloser, limit int64) (whole []byte, stream io.ReadCloser, err error) {
	a := &readAheadBody{body: body, done: make(chan struct{})}
	go a.fill(limit)
	timer := time.NewTimer(readAheadLimit)
	defer timer.Stop()
	select {
	case <-a.done:
	case <-timer.C:
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stop = true
	if a.err == nil {
		return nil, a, nil
	}
	body.Close()
	if errors.Is(a.err, io.EOF) {
		return a.buffer.Bytes(), nil, nil
	}
	return nil, nil, a.err
}

// readAheadBody is a body whose start is being read by another goroutine.
type readAheadBody struct {
	body io.ReadCloser
	done chan struct{} // closed when fill has stopped reading body

	mu     sync.Mutex
	buffer bytes.Buffer
	err    error
	stop   bool
}

func (a *readAheadBody) fill(limit int64) {
	defer close(a.done)
	chunk := make([]byte, 4096)
	for more := true; more; {
		n, err := a.body.Read(chunk)
		a.mu.Lock()
		a.buffer.Write(chunk[:n])
		a.err = err
		more = err == nil && !a.stop && int64(a.buffer.Len()) <= limit
		a.mu.Unlock()
	}
}

func (a *readAheadBody) Read(p []byte) (int, error) {
	a.mu.Lock()
	n, _ := a.buffer.Read(p)
	a.mu.Unlock()
	if n > 0 {
		return n, nil
	}
	<-a.done
	switch {
	case a.buffer.Len() > 0:
		return a.buffer.Read(p)
	case a.err != nil:
		return 0, a.err
	}
	return a.body.Read(p)
}

func (a *readAheadBody) Close() error { return a.body.Close() }
