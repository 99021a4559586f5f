package server

import (
	"context"
	"io"
	"net/http"
	"time"
)

// maxPieces is how many pieces a slow body comes in, if it has that many bytes.
const maxPieces = 50

// respondSlowly sends the headers now and the body a piece at a time.
func (e *endpoint) respondSlowly(w http.ResponseWriter, r *http.Request, x *exchange) {
	began := time.Now()
	ctx, cancel := context.WithCancelCause(r.Context())
	context.AfterFunc(ctx, func() { e.server.leave(x) })
	body := &slowBody{ctx: ctx, cancel: cancel, x: x, began: began, content: e.writeHead(w, r, x)}
	if m, ok := w.(*memoryWriter); ok {
		m.stream = body
		return
	}
	defer body.Close()
	flusher := http.NewResponseController(w)
	for flusher.Flush() == nil {
		piece, err := body.next()
		if err != nil {
			return
		}
		if _, err := w.Write(piece); err != nil {
			return
		}
	}
}

// slowBody gives out a body at an even pace. The last piece waits for the core to finish
// the attempt, so that a client that leaves earlier counts as having abandoned it.
type slowBody struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	x       *exchange
	began   time.Time
	content []byte
	sent    int    // pieces
	unread  []byte // of the latest piece
}

func (b *slowBody) next() ([]byte, error) {
	total := max(1, min(maxPieces, len(b.content)))
	switch n := b.sent + 1; {
	case n > total:
		return nil, io.EOF
	case n < total:
		due := b.began.Add(b.x.Response.BodyTime / time.Duration(total) * time.Duration(n))
		select {
		case <-time.After(time.Until(due)):
		case <-b.ctx.Done():
			return nil, context.Cause(b.ctx)
		}
	case b.x.await(b.ctx) == clientLeft || b.ctx.Err() != nil:
		return nil, context.Cause(b.ctx)
	case b.x.Report.Abandoned: // by Close
		b.cancel(io.ErrUnexpectedEOF)
		return nil, io.ErrUnexpectedEOF
	}
	b.sent++
	return b.content[len(b.content)*(b.sent-1)/total : len(b.content)*b.sent/total], nil
}

func (b *slowBody) Read(p []byte) (n int, err error) {
	if len(b.unread) == 0 {
		b.unread, err = b.next()
	}
	n = copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, err
}

func (b *slowBody) Close() error {
	b.cancel(http.ErrBodyReadAfterClose)
	return nil
}
