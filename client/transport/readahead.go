package transport

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"time"
)

// patience is how long a body of unknown length may take before it counts as a
// stream. Nothing else tells a compressed answer from a feed that never ends.
const patience = 250 * time.Millisecond

// readAhead returns the whole of a body of unknown length, or else, if it is
// large or slow, a stream that gives it from the start.
func readAhead(body io.ReadCloser, limit int64) (whole []byte, stream io.ReadCloser, err error) {
	a := &ahead{body: body, done: make(chan struct{})}
	go a.fill(limit)
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-a.done:
	case <-timer.C:
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stop = true; a.err == nil {
		return nil, a, nil
	}
	body.Close()
	if errors.Is(a.err, io.EOF) {
		return a.read.Bytes(), nil, nil
	}
	return nil, nil, a.err
}

// ahead is a body whose start is being read by another goroutine.
type ahead struct {
	body io.ReadCloser
	done chan struct{} // closed when fill has let go of body

	mu   sync.Mutex
	read bytes.Buffer
	err  error
	stop bool
}

func (a *ahead) fill(limit int64) {
	defer close(a.done)
	chunk := make([]byte, 4096)
	for more := true; more; {
		n, err := a.body.Read(chunk)
		a.mu.Lock()
		a.read.Write(chunk[:n])
		a.err = err
		more = err == nil && !a.stop && int64(a.read.Len()) <= limit
		a.mu.Unlock()
	}
}

func (a *ahead) Read(p []byte) (int, error) {
	a.mu.Lock()
	n, _ := a.read.Read(p)
	a.mu.Unlock()
	if n > 0 {
		return n, nil
	}
	<-a.done
	switch {
	case a.read.Len() > 0:
		return a.read.Read(p)
	case a.err != nil:
		return 0, a.err
	}
	return a.body.Read(p)
}

func (a *ahead) Close() error { return a.body.Close() }
