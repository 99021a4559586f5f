package transport

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

// instantUpload is the size up to which a body in memory fits a socket's buffer at once.
const instantUpload = 16 << 10

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// takeBody arranges for each attempt to have the same body, or marks the call as
// one that can be sent only once.
func (c *call) takeBody() error {
	req := c.caller
	if !hasBody(req) {
		return nil
	}
	c.body, c.getBody = req.Body, req.GetBody
	c.slowUpload = req.GetBody == nil || req.ContentLength <= 0 || req.ContentLength > instantUpload
	small := req.ContentLength > 0 && req.ContentLength <= c.driver.t.options.MaxBuffer
	switch {
	case small && req.GetBody == nil:
		c.recording = newRecording(req.Body, req.ContentLength)
		c.body, c.getBody = nil, c.recording.open
	case small && c.driver.concurrent:
		return c.copyBody()
	}
	c.OneShot = c.getBody == nil
	return nil
}

// copyBody is for work that outlives its caller, who is then free to reuse the buffer
// that GetBody reads.
func (c *call) copyBody() error {
	content, err := io.ReadAll(io.LimitReader(c.body, c.caller.ContentLength+1))
	if err != nil {
		return fmt.Errorf("reading the request's body: %w", err)
	}
	c.body.Close()
	c.body = nil
	c.getBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
	return nil
}

// recording keeps what is read of a body, so that it can be read again. Nothing is read
// before the base asks, as the body's writer may be waiting for the response to begin.
type recording struct {
	source      io.Reader
	closeSource func() error
	length      int64
	users       atomic.Int32 // the call and each open reader

	turn    chan struct{} // held while the fields below are used
	content []byte
	err     error
}

func newRecording(source io.ReadCloser, length int64) *recording {
	r := &recording{source: source, closeSource: sync.OnceValue(source.Close), length: length, turn: make(chan struct{}, 1)}
	r.users.Store(1)
	return r
}

func (r *recording) open() (io.ReadCloser, error) {
	r.users.Add(1)
	return &replay{recording: r}, nil
}

func (r *recording) release() {
	if r.users.Add(-1) == 0 {
		_ = r.closeSource()
	}
}

// replay is one reading of a recording.
type replay struct {
	*recording
	offset int
	closed atomic.Bool
}

func (r *replay) Read(p []byte) (int, error) {
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	if r.offset == len(r.content) && r.err == nil {
		var n int
		n, r.err = r.source.Read(p)
		r.content = append(r.content, p[:n]...)
		if int64(len(r.content)) > r.length {
			r.err = fmt.Errorf("the request's body is longer than its ContentLength of %d", r.length)
		}
	}
	n := copy(p, r.content[r.offset:])
	r.offset += n
	if r.offset < len(r.content) {
		return n, nil
	}
	return n, r.err
}

func (r *replay) Close() error {
	if !r.closed.Swap(true) {
		r.release()
	}
	return nil
}

// upload is a request's body that tells its attempt how it moves.
type upload struct {
	io.ReadCloser
	attempt *attempt
	sent    int64
}

func (u *upload) Read(p []byte) (n int, err error) {
	a := u.attempt
	a.uploadBegun.Store(true)
	a.noteUpload()
	// net/http reads on a goroutine of its own, where a panic would end the program.
	if panicked := protect("the request's body", func() { n, err = u.ReadCloser.Read(p) }); panicked != nil {
		err = panicked
	}
	a.noteUpload()
	u.sent += int64(n)
	length := a.call.req.ContentLength
	a.uploadDone.Store(err != nil || length > 0 && u.sent >= length)
	if err != nil && !errors.Is(err, io.EOF) && !u.attempt.uploadClosed.Load() {
		a.uploadFailed.Store(true)
	}
	return n, err
}

func (u *upload) Close() error {
	u.attempt.uploadClosed.Store(true)
	return u.ReadCloser.Close()
}

// watchUpload makes req's body, and any copy that the base asks for, report to the attempt.
func (a *attempt) watchUpload(req *http.Request) {
	req.Body = &upload{ReadCloser: req.Body, attempt: a}
	if getBody := req.GetBody; getBody != nil {
		req.GetBody = func() (io.ReadCloser, error) {
			body, err := getBody()
			if err != nil {
				return nil, err
			}
			a.uploadClosed.Store(false)
			return &upload{ReadCloser: body, attempt: a}, nil
		}
	}
}

func (a *attempt) noteUpload() {
	if a.call.slowUpload {
		now := int64(a.call.driver.t.now())
		a.uploadFirst.CompareAndSwap(0, max(now, 1))
		a.uploadLast.Store(now)
	}
}

// uploading reports whether the request's body is slow and has yet to be sent in full.
func (a *attempt) uploading() bool {
	return a.call.slowUpload && !a.call.driver.t.harness.Exact && !a.uploadDone.Load() && !a.uploadClosed.Load()
}
