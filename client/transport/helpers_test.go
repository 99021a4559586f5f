package transport_test

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/client/transport"
	"github.com/herdlab/herdlab/internal/harness"
	"github.com/herdlab/herdlab/internal/settings"
)

func TestMain(m *testing.M) {
	log.SetOutput(io.Discard) // of the panics that tests cause, and of servers that they cut off
	goleak.VerifyTestMain(m)
}

func oneCaller(*http.Request) string { return "the test" }

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// wrapped hides a base and copies each request, as tracing libraries do.
func wrapped(base http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) { return base.RoundTrip(req.Clone(req.Context())) })
}

// plainAndWrapped runs a test over a base as it is, and under a wrapper.
func plainAndWrapped(t *testing.T, test func(t *testing.T, wrap func(http.RoundTripper) http.RoundTripper)) {
	t.Run("plain", func(t *testing.T) { test(t, func(base http.RoundTripper) http.RoundTripper { return base }) })
	t.Run("wrapped", func(t *testing.T) { test(t, wrapped) })
}

func named(t testing.TB, name string, options transport.Options) *transport.Transport {
	t.Helper()
	tr, err := transport.New(client.Strategy{Name: name}, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tr.Close() })
	return tr
}

func failureOf(err error) client.Failure {
	if e, ok := errors.AsType[*transport.Error](err); ok {
		return e.Failure
	}
	return 0
}

const address = "http://provider.test/v1/validate?email=a@example.com"

// script is a base that answers from a function, and notes what it was sent.
type script struct {
	answer func(n int, req *http.Request) (*http.Response, error) // n counts from 1
	start  time.Time

	mu   sync.Mutex
	seen []seen
}

type seen struct {
	at        time.Duration
	url, body string
	header    http.Header
}

func (s *script) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body)
		req.Body.Close()
	}
	s.mu.Lock()
	s.seen = append(s.seen, seen{time.Since(s.start), req.URL.String(), string(body), req.Header})
	n := len(s.seen)
	s.mu.Unlock()
	return s.answer(n, req)
}

func (s *script) sent() []seen {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen
}

type answerFunc = func(int, *http.Request) (*http.Response, error)

// reply makes a response; header holds names and values in turn.
func reply(status int, header ...string) *http.Response {
	resp := &http.Response{StatusCode: status, Header: http.Header{}, ContentLength: 4, Body: io.NopCloser(strings.NewReader("body"))}
	for i := 0; i < len(header); i += 2 {
		resp.Header.Set(header[i], header[i+1])
	}
	return resp
}

func always(status int, header ...string) answerFunc {
	return func(int, *http.Request) (*http.Response, error) { return reply(status, header...), nil }
}

// after answers once d has passed, unless the request is cancelled first.
func after(d time.Duration, answer answerFunc) answerFunc {
	return func(n int, req *http.Request) (*http.Response, error) {
		select {
		case <-time.After(d):
			return answer(n, req)
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
}

func stack(t testing.TB, layers string) client.Strategy {
	t.Helper()
	var s client.Strategy
	if err := settings.Decode("test.yaml", []byte("name: test\nlayers: ["+layers+"]"), &s); err != nil {
		t.Fatal(err)
	}
	return s
}

func build(t testing.TB, layers string, options transport.Options) *transport.Transport {
	t.Helper()
	tr, err := transport.New(stack(t, layers), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tr.Close() })
	return tr
}

func scripted(t testing.TB, layers string, answer answerFunc) (*transport.Transport, *script) {
	t.Helper()
	s := &script{answer: answer, start: time.Now()}
	return build(t, layers, transport.Options{Base: &harness.Base{RoundTripper: s, Seed: 1, Start: s.start}}), s
}

type outcome struct {
	status int
	body   string
	header http.Header
	err    error
}

func do(ctx context.Context, rt http.RoundTripper, method, url string, body io.Reader, header ...string) outcome {
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return outcome{err: err}
	}
	req.Header = reply(0, header...).Header
	resp, err := rt.RoundTrip(req)
	if err != nil {
		return outcome{err: err}
	}
	defer resp.Body.Close()
	content, err := io.ReadAll(resp.Body)
	return outcome{resp.StatusCode, string(content), resp.Header, err}
}

func get(rt http.RoundTripper) outcome {
	return do(context.Background(), rt, http.MethodGet, address, nil)
}

func together(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}

func want[T comparable](t testing.TB, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s = %v, want %v", what, got, wanted)
	}
}

func between(t testing.TB, what string, got, least, most time.Duration) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s = %v, want %v to %v", what, got, least, most)
	}
}
