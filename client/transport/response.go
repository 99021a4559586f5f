package transport

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/herdlab/herdlab/client"
)

// DegradedHeader is set on a fallback or stale answer, to the name of the layer
// that gave it.
const DegradedHeader = "Herdlab-Degraded"

// response is what came back from one attempt. Unless it has a stream it is
// whole and read-only, and many calls may be given it.
type response struct {
	head   *http.Response
	body   []byte
	stream io.ReadCloser
	cancel context.CancelCauseFunc // ends the stream's attempt
}

// readResponse reads a small body whole, so that one that is cut or slow fails
// its attempt and can be retried, and so that the connection is free again.
// Timed says that a timeout layer will end the wait for one.
func readResponse(raw *http.Response, method string, limit int64, timed bool, cancel context.CancelCauseFunc) (*response, error) {
	r := &response{head: raw}
	body := raw.Body
	var err error
	switch {
	case body == nil:
	case body == http.NoBody || method == http.MethodHead:
		body.Close()
	case raw.StatusCode == http.StatusSwitchingProtocols, raw.ContentLength > limit,
		strings.HasPrefix(raw.Header.Get("Content-Type"), "text/event-stream"):
		r.stream = body
	case raw.ContentLength > 0:
		r.body, r.stream, err = readDeclared(body, raw.ContentLength)
	case timed && isDocument(raw.Header.Get("Content-Type")):
		r.body, r.stream, err = readDocument(body, limit)
	default:
		r.body, r.stream, err = readAhead(body, limit)
	}
	if r.stream != nil {
		r.cancel = cancel
	} else {
		raw.Body, raw.Request = nil, nil // a cache must not keep them alive
	}
	return r, err
}

// readDeclared reads a body to its end, which also brings its trailers. One that
// is longer than it declared, as under a base that decodes it, becomes a stream.
func readDeclared(body io.ReadCloser, length int64) (whole []byte, stream io.ReadCloser, err error) {
	content := make([]byte, 0, length+1)
	for err == nil && len(content) < cap(content) {
		var n int
		n, err = body.Read(content[len(content):cap(content)])
		content = content[:len(content)+n]
	}
	if err == nil {
		return nil, resumed(content, body), nil
	}
	body.Close()
	if errors.Is(err, io.EOF) {
		return content, nil, nil
	}
	return nil, nil, err
}

// isDocument reports whether a body of this type is one JSON or XML value, which
// is of no use until it is whole.
func isDocument(contentType string) bool {
	media, parameters, _ := mime.ParseMediaType(contentType) // empty if unreadable
	last := media[strings.LastIndexAny(media, "/+")+1:]
	return (last == "json" || last == "xml") && !strings.Contains(media, "stream") && parameters["stream"] == ""
}

// readDocument reads a body of unknown length, however slow, up to the limit.
func readDocument(body io.ReadCloser, limit int64) (whole []byte, stream io.ReadCloser, err error) {
	content, err := io.ReadAll(io.LimitReader(body, limit))
	if err == nil && int64(len(content)) == limit {
		return nil, resumed(content, body), nil
	}
	body.Close()
	return content, nil, err
}

// resumed returns a body from its start, of which read has been taken already.
func resumed(read []byte, body io.ReadCloser) io.ReadCloser {
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(read), body), body}
}

func (r *response) close() {
	r.cancel(nil)
	r.stream.Close()
}

// respond builds the caller's own response from a reply that has a status.
// Shared says that other calls may be given the same reply.
func respond(req *http.Request, reply client.Reply, shared bool) *http.Response {
	var resp *http.Response
	switch data := reply.Data.(type) {
	case *response:
		resp = data.open(req, reply.Private || !shared)
	case *client.Fallback:
		resp = newResponse(reply.Status, data.Body)
		resp.Header.Set("Content-Type", data.ContentType)
	default: // from a layer of the user's own
		resp = newResponse(reply.Status, "")
	}
	if reply.Degraded {
		resp.Header.Set(DegradedHeader, reply.By)
	}
	resp.Request = req
	return resp
}

func (r *response) open(req *http.Request, own bool) *http.Response {
	resp := *r.head
	if resp.Header == nil {
		resp.Header = http.Header{}
	} else if !own {
		resp.Header, resp.Trailer = resp.Header.Clone(), resp.Trailer.Clone()
	}
	switch {
	case r.stream == nil:
		body := new(wholeBody)
		body.Reset(r.body)
		resp.Body = body
	case resp.StatusCode == http.StatusSwitchingProtocols:
		r.cancel(nil) // the body is now the caller's connection, and must stay writable
	default:
		stop := context.AfterFunc(req.Context(), func() { r.cancel(context.Cause(req.Context())) })
		r.head.Body = &streamedBody{r, stop}
		return r.head // the base fills in its Trailer when the body ends
	}
	return &resp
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

// streamedBody keeps its attempt alive until it is closed, or the caller's
// context ends.
type streamedBody struct {
	response *response
	stop     func() bool
}

func (b *streamedBody) Read(p []byte) (int, error) { return b.response.stream.Read(p) }

func (b *streamedBody) Close() error {
	b.stop()
	defer b.response.cancel(nil)
	return b.response.stream.Close()
}
