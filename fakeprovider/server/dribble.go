package server

import (
	"context"
	"io"
	"net/http"
	"time"
)

// pieces is how many parts a dribbled body comes in, if it has that many bytes.
const pieces = 50

// dribble sends the headers now and the body a piece at a time.
func (e *endpoint) dribble(w http.ResponseWriter, r *http.Request, x *exchange) {
	began := time.Now()
	ctx, cancel := context.WithCancelCause(r.Context())
	context.AfterFunc(ctx, func() { e.server.leave(x) })
	body := &trickle{ctx: ctx, cancel: cancel, x: x, began: began, body: e.writeHead(w, r, x)}
	if m, ok := w.(*memoryWriter); ok {
		m.stream = body
		return
	}
	defer body.Close()
	for flusher := http.NewResponseController(w); flusher.Flush() == nil; {
		piece, err := body.next()
		if err != nil {
			return
		}
		if _, err := w.Write(piece); err != nil {
			return
		}
	}
}

// trickle gives out a body at an even pace. The last piece waits for the core
// to finish the attempt, so that a client that leaves before it is seen to.
type trickle struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	x      *exchange
	began  time.Time
	body   []byte
	given  int    // pieces
	unread []byte // of the latest piece
}

func (t *trickle) next() ([]byte, error) {
	total := max(1, min(pieces, len(t.body)))
	switch n := t.given + 1; {
	case n > total:
		return nil, io.EOF
	case n < total:
		timer := time.NewTimer(time.Until(t.began.Add(t.x.Response.BodyTime / time.Duration(total) * time.Duration(n))))
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-t.ctx.Done():
			return nil, context.Cause(t.ctx)
		}
	case t.x.await(t.ctx) == clientLeft || t.ctx.Err() != nil:
		return nil, context.Cause(t.ctx)
	case t.x.Report.Abandoned: // by Close
		t.cancel(io.ErrUnexpectedEOF)
		return nil, io.ErrUnexpectedEOF
	}
	t.given++
	return t.body[len(t.body)*(t.given-1)/total : len(t.body)*t.given/total], nil
}

func (t *trickle) Read(p []byte) (n int, err error) {
	if len(t.unread) == 0 {
		t.unread, err = t.next()
	}
	n = copy(p, t.unread)
	t.unread = t.unread[n:]
	return n, err
}

func (t *trickle) Close() error {
	t.cancel(http.ErrBodyReadAfterClose)
	return nil
}
