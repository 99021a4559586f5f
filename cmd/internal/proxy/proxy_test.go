package proxy

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/herdlab/herdlab/internal/guard"
)

func TestARequestCannotLeaveTheUpstreamsPath(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.URL.Path)
	}))
	defer upstream.Close()
	target, err := guard.Rules{}.Target(upstream.URL + "/base")
	if err != nil {
		t.Fatal(err)
	}
	p := New(target, Options{Answered: func(context.Context, int, http.Header) {}})
	defer p.Close()
	for path, want := range map[string]int{"/a..b/..c": 200, "/../admin": 400, "/a/%2e%2e/%2e%2e": 400, "/..;/admin": 400} {
		w := httptest.NewRecorder()
		p.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		if w.Code != want || want == 200 && w.Body.String() != "/base"+path {
			t.Errorf("%s: got %d %s, want %d", path, w.Code, w.Body, want)
		}
	}
}

// before returns the URL of a proxy for an upstream. Like the provider, it reads the
// body and sets a header first.
func before(t *testing.T, upstream http.HandlerFunc) string {
	back := httptest.NewServer(upstream)
	t.Cleanup(back.Close)
	target, err := guard.Rules{}.Target(back.URL)
	if err != nil {
		t.Fatal(err)
	}
	p := New(target, Options{Answered: func(context.Context, int, http.Header) {}, Failed: func(error) {}})
	t.Cleanup(p.Close)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		w.Header().Set("X-Request-Id", "ours")
		p.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return front.Listener.Addr().String()
}

// exchange writes a request's line and headers, and returns every byte of the answer.
func exchange(t *testing.T, address, head, body string) string {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "%s\r\nHost: a\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", head, len(body), body)
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func TestARequestIsSentOnceWhenAConnectionDrops(t *testing.T) {
	for _, method := range []string{"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"} {
		for _, key := range []string{"Idempotency-Key", "X-Idempotency-Key", "Other"} {
			for _, body := range []string{"", "text"} {
				var dropped atomic.Int64
				address := before(t, func(_ http.ResponseWriter, r *http.Request) {
					if r.URL.Path != "/drop" {
						return
					}
					if r.Header.Get(key) == "k" && r.ContentLength == int64(len(body)) {
						dropped.Add(1)
					}
					panic(http.ErrAbortHandler)
				})
				exchange(t, address, "GET /warm HTTP/1.1", "")
				answer := exchange(t, address, method+" /drop HTTP/1.1\r\n"+key+": k", body)
				if dropped.Load() != 1 || !strings.HasPrefix(answer, "HTTP/1.1 502") {
					t.Errorf("%s with %s and the body %q came as sent %d times, and got %.12s", method, key, body, dropped.Load(), answer)
				}
			}
		}
	}
}

func TestInformationalResponsesKeepOurHeaders(t *testing.T) {
	for _, early := range []int{0, http.StatusContinue, http.StatusEarlyHints} {
		address := before(t, func(w http.ResponseWriter, r *http.Request) {
			if early != 0 {
				w.WriteHeader(early)
			}
			body, _ := io.ReadAll(r.Body)
			_, _ = w.Write(body)
		})
		answer := exchange(t, address, "POST / HTTP/1.1\r\nExpect: 100-continue", "text")
		_, final, _ := strings.Cut(answer, "200 OK")
		if strings.Count(answer, "100 Continue") != 1 || !strings.Contains(final, "X-Request-Id: ours") || !strings.HasSuffix(final, "text") {
			t.Errorf("after %d:\n%s", early, answer)
		}
	}
}
