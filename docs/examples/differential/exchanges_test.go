package differential

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// session makes exchanges through one client, and writes down all that it is given.
type session struct {
	t      *testing.T
	client *http.Client
	url    string
	notes  []string
}

func (s *session) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// request makes a request; header holds names and values in turn.
func (s *session) request(method, path string, body io.Reader, header ...string) *http.Request {
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, body)
	if err != nil {
		s.t.Fatal(err)
	}
	for i := 0; i < len(header); i += 2 {
		req.Header.Add(header[i], header[i+1])
	}
	return req
}

func (s *session) open(req *http.Request) *http.Response {
	resp, err := s.client.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	header := resp.Header.Clone()
	header.Del("Date")
	header.Del("Age") // of an answer from the cache
	s.note("%s %s: %s %s at %s, length=%d %v unzipped=%t tls=%t %v", req.Method, req.URL.RequestURI(), resp.Proto, resp.Status,
		resp.Request.URL, resp.ContentLength, resp.TransferEncoding, resp.Uncompressed, resp.TLS != nil, header)
	return resp
}

func (s *session) finish(resp *http.Response) {
	defer resp.Body.Close()
	body, err := digest(resp.Body)
	if err != nil {
		s.t.Fatalf("reading from %s: %v", resp.Request.URL, err)
	}
	s.note("body %s, trailer %v", body, resp.Trailer)
}

func (s *session) do(method, path string, body io.Reader, header ...string) {
	s.finish(s.open(s.request(method, path, body, header...)))
}

func (s *session) readLine(from *bufio.Reader) {
	line, err := from.ReadString('\n')
	if err != nil {
		s.t.Fatal(err)
	}
	s.note("line %q", line)
}

// once hides what a reader is, so that net/http cannot read it again.
func once(r io.Reader) io.Reader { return struct{ io.Reader }{r} }

func methods(s *session) {
	for _, method := range []string{"GET", "GET", "HEAD", "OPTIONS", "DELETE", "POST", "PROPFIND"} {
		s.do(method, "/echo?a=1&b=%20", nil, "X-Own", "one", "X-Own", "two")
	}
	for _, method := range []string{"POST", "PUT", "PATCH", "GET"} {
		s.do(method, "/echo", strings.NewReader("hello"))
	}
	s.do("GET", "/status/204", nil)
	s.do("POST", "/status/201", nil)
	s.do("GET", "/hints", nil)
}

func redirects(s *session) {
	s.do("GET", "/status/301", nil)
	for _, code := range []string{"301", "302", "303", "307", "308"} {
		s.do("POST", "/status/"+code, strings.NewReader("hello"))
	}
}

func cookies(s *session) {
	for _, user := range []string{"ann", "bob", "ann"} {
		s.do("GET", "/login?user="+user, nil)
		s.do("GET", "/echo", nil)
	}
}

func compression(s *session) {
	s.do("GET", "/gzip/small", nil)
	s.do("GET", "/gzip/small", nil, "Accept-Encoding", "gzip")
	s.do("GET", "/gzip/large", nil)
}

func ranges(s *session) {
	s.do("GET", "/file", nil, "Range", "bytes=0-9")
	s.do("GET", "/file", nil, "Range", "bytes=3-20")
	s.do("GET", "/file", nil, "Range", "bytes=-5", "If-Range", `"v1"`)
	s.do("GET", "/file", nil, "If-None-Match", `"v1"`)
	s.do("HEAD", "/file", nil)
	s.do("GET", "/file", nil)
}

// atEnd is a reader with no content that calls a function.
type atEnd func()

func (f atEnd) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

func trailers(s *session) {
	for _, query := range []string{"", "?declared=yes"} {
		for _, size := range []int{0, 10, 10} {
			s.do("GET", fmt.Sprint("/trailers/", size, query), nil)
		}
		s.do("GET", fmt.Sprint("/trailers/", len(large), query), nil)
	}
	trailer := http.Header{"X-Sum": nil}
	// Headers are read before so long a body ends, which is when its trailers may be set.
	req := s.request("POST", "/echo", io.MultiReader(bytes.NewReader(large[:2*maxBuffer]), atEnd(func() { trailer.Set("X-Sum", "42") })))
	req.Trailer = trailer
	s.finish(s.open(req))
}

func uploads(s *session) {
	s.do("POST", "/echo", bytes.NewReader(large))
	s.do("PUT", "/echo", once(bytes.NewReader(large[:2*maxBuffer])))
	s.do("POST", "/echo", strings.NewReader("hello"), "Expect", "100-continue")
	sized := s.request("POST", "/echo", once(strings.NewReader("hello")))
	sized.ContentLength = 5
	s.finish(s.open(sized))
}

func writes(s *session) {
	for _, content := range []string{"first", "second"} {
		s.do("PUT", "/item", strings.NewReader(content))
		s.do("GET", "/item", nil)
	}
	s.do("DELETE", "/item", nil)
	s.do("POST", "/item", strings.NewReader("third"))
	s.do("GET", "/item", nil)
}

// feeds publishes an event only once the response is in hand, and the one before has come.
func feeds(s *session) {
	for _, media := range []string{"text/event-stream", "application/json"} {
		resp := s.open(s.request("GET", "/feed?type="+media, nil))
		lines := bufio.NewReader(resp.Body)
		for _, event := range []string{"first", "last"} {
			s.do("POST", "/publish?event="+event, nil)
			s.readLine(lines)
		}
		resp.Body.Close()
	}
}

// duplex writes each line of a request only once the line before has been answered.
func duplex(s *session) {
	for _, length := range []int64{-1, 12} {
		body, writer := io.Pipe()
		req := s.request("POST", "/duplex", body)
		req.ContentLength = length
		go fmt.Fprintln(writer, "one")
		resp := s.open(req)
		lines := bufio.NewReader(resp.Body)
		s.readLine(lines)
		for _, word := range []string{"two", "end"} {
			fmt.Fprintln(writer, word)
			if word == "end" {
				writer.Close()
			}
			s.readLine(lines)
		}
		s.finish(resp)
	}
}

func upgrade(s *session) {
	resp := s.open(s.request("GET", "/upgrade", nil, "Connection", "Upgrade", "Upgrade", "websocket"))
	defer resp.Body.Close()
	conn, ok := resp.Body.(io.ReadWriteCloser)
	if !ok {
		s.t.Fatalf("the body of a %s is a %T, which cannot be written to", resp.Status, resp.Body)
	}
	fmt.Fprintln(conn, "ping")
	s.readLine(bufio.NewReader(conn))
}
