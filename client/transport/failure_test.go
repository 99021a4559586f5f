package transport_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/client/transport"
)

func TestCallsEndThoughTheBaseIgnoresItsContext(t *testing.T) {
	for _, outer := range []string{"breaker", "dedupe"} {
		for wanted, layers := range map[error]string{context.DeadlineExceeded: outer + ", {timeout: 300ms}", context.Canceled: outer, transport.ErrClosed: outer} {
			inBubble(t, func(t *testing.T) {
				var open atomic.Int64
				tr, base := scripted(t, layers, func(int, *http.Request) (*http.Response, error) {
					time.Sleep(3 * time.Second)
					return &http.Response{StatusCode: http.StatusOK, ContentLength: 1 << 30, Body: newCounted("late", &open)}, nil
				})
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				time.AfterFunc(300*time.Millisecond, func() {
					if errors.Is(wanted, context.Canceled) {
						cancel()
					} else if errors.Is(wanted, transport.ErrClosed) {
						tr.Close()
					}
				})
				want(t, "ended with "+wanted.Error(), errors.Is(do(ctx, tr, http.MethodGet, address, nil).err, wanted), true)
				want(t, "time taken", time.Since(base.start), 300*time.Millisecond)
				time.Sleep(time.Minute)
				want(t, "late responses left open", open.Load(), 0)
			})
		}
	}
}

func TestCancellingEndsAReadThatIgnoresItsContext(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		tr, base := scripted(t, "dedupe", answerWith(200, -1, stalling))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		want(t, "error", do(ctx, tr, http.MethodGet, address, nil).err, context.Canceled)
		want(t, "time taken", time.Since(base.start), time.Second)
	})
}

func TestATimeoutHoldsWhileNetHTTPWaitsForARequestBody(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer server.Close()
	body, writer := io.Pipe()
	defer writer.Close()
	got := do(t.Context(), build(t, "{timeout: 50ms}", transport.Options{}), http.MethodPost, server.URL, body)
	want(t, "failure", failureOf(got.err), client.TimedOut)
}

// tokenError is shaped like oauth2.RetrieveError.
type tokenError struct{ Response *http.Response }

func (*tokenError) Error() string { return "cannot fetch token" }

func refusedToken(status int, header ...string) error {
	resp := reply(status, header...)
	resp.Request = &http.Request{URL: &url.URL{Path: "/token"}}
	return fmt.Errorf("authorising: %w", &tokenError{resp})
}

func TestErrorsOfAWrapper(t *testing.T) {
	_, noFile := os.Open("no such token file")
	for err, failure := range map[error]client.Failure{
		refusedToken(400): client.Permanent,
		refusedToken(401): client.Permanent,
		refusedToken(503): client.ConnectFailed,
		noFile:            client.Permanent,
		errors.New("no credentials for geoffrey"):                                       client.Permanent,
		errors.New("cannot fetch token: x509: certificate signed by unknown authority"): client.Permanent,
		errors.New("cannot fetch token: read tcp: connection reset by peer"):            client.Broken,
		errors.New("cannot fetch token: 503 Service Unavailable"):                       client.Broken,
		&url.Error{Op: "Post", Err: errors.New(`unsupported protocol scheme ""`)}:       client.Permanent,
		&url.Error{Op: "Post", Err: io.EOF}:                                             client.Broken,
		&url.Error{Op: "Post", Err: &net.OpError{Op: "dial", Err: os.ErrInvalid}}:       client.ConnectFailed,
	} {
		synctest.Test(t, func(t *testing.T) {
			answer := func(int, *http.Request) (*http.Response, error) { return nil, err }
			tr, _ := scripted(t, "{timeout: 1s}", answer)
			want(t, "failure for "+err.Error(), failureOf(get(tr).err), failure)
			base := &script{answer: answer}
			got := get(named(t, "resilient", transport.Options{Base: base}))
			want(t, "resilient returns "+err.Error(), errors.Is(got.err, err), failure == client.Permanent)
			want(t, "resilient retries "+err.Error(), len(base.sent()) > 1, failure != client.Permanent)
		})
	}
}

func TestATokenEndpointsRetryAfterIsHonoured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, base := scripted(t, "{retry: 2}", func(int, *http.Request) (*http.Response, error) { return nil, refusedToken(429, "Retry-After", "30") })
		do(t.Context(), tr, http.MethodPost, address, nil)
		between(t, "wait", base.sent()[1].at, 30*time.Second, 31*time.Second)
	})
}

func TestNoFallbackHidesAnErrorOfConfiguration(t *testing.T) {
	plain := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusProxyAuthRequired) }))
	defer plain.Close()
	secure := httptest.NewTLSServer(http.NotFoundHandler())
	defer secure.Close()
	proxy, _ := url.Parse(plain.URL)
	pinned := secure.Client().Transport.(*http.Transport).Clone()
	pinned.TLSClientConfig.VerifyConnection = func(tls.ConnectionState) error { return errors.New("not the pinned key") }
	mutual := httptest.NewUnstartedServer(http.NotFoundHandler())
	mutual.TLS = &tls.Config{MaxVersion: tls.VersionTLS12, ClientAuth: tls.RequireAnyClientCert}
	mutual.StartTLS()
	defer mutual.Close()
	plainAndWrapped(t, func(t *testing.T, wrap func(http.RoundTripper) http.RoundTripper) {
		for name, c := range map[string]struct {
			url    string
			base   http.RoundTripper
			header []string
		}{
			"an unknown authority":  {secure.URL, new(http.Transport), nil},
			"a pin":                 {secure.URL, pinned, nil},
			"no client certificate": {mutual.URL, mutual.Client().Transport, nil},
			"TLS to a plain port":   {strings.Replace(plain.URL, "http", "https", 1), new(http.Transport), nil},
			"a scheme":              {strings.Replace(plain.URL, "http", "ftp", 1), new(http.Transport), nil},
			"no host":               {"http:///path", new(http.Transport), nil},
			"a header":              {plain.URL, new(http.Transport), []string{"A", "\n"}},
			"a proxy's credentials": {secure.URL, &http.Transport{Proxy: http.ProxyURL(proxy)}, nil},
		} {
			got := do(t.Context(), build(t, "fallback, retry", transport.Options{Base: wrap(c.base)}), http.MethodGet, c.url, nil, c.header...)
			want(t, "failure for "+name, failureOf(got.err), client.Permanent)
		}
	})
}

// panicky is a layer that holds one permit, and panics the first time that it reaches a method.
type panicky struct {
	in     *string
	inside int
}

func (p *panicky) reach(method string) {
	if *p.in == method {
		*p.in = ""
		panic("in " + method)
	}
}

func (p *panicky) Start(f *client.Frame) {
	p.inside++
	p.reach("Start")
	if p.inside > 1 {
		f.Reject("its permit was never given back")
		return
	}
	f.After(time.Millisecond)
}

func (p *panicky) Wake(f *client.Frame) {
	p.reach("Wake")
	f.Call()
	p.reach("Wake, after Call")
}

func (p *panicky) Reply(f *client.Frame, r client.Reply) {
	p.reach("Reply")
	p.inside--
	f.Return(r)
	p.reach("Reply, after Return")
}

func (p *panicky) Cancel(*client.Frame) {
	p.inside--
	p.reach("Cancel")
}

func TestAPanicInALayerHarmsOnlyItsCall(t *testing.T) {
	for method, failure := range map[string]client.Failure{
		"New": client.Permanent, "Start": client.Permanent, "Wake": client.Permanent, "Wake, after Call": client.Permanent,
		"Reply": client.Permanent, "Reply, after Return": 0, "Cancel": client.TimedOut,
	} {
		for _, traits := range []*client.Traits{nil, {KeepsState: true}} {
			synctest.Test(t, func(t *testing.T) {
				in := method
				s := stack(t, "{bulkhead: 1}, {timeout: 1s}")
				s.Layers = append(s.Layers, client.LayerConfig{Custom: &client.Custom{Traits: traits, New: func() client.Layer {
					layer := &panicky{in: &in}
					layer.reach("New")
					return layer
				}}})
				tr, err := transport.New(s, transport.Options{Base: &script{answer: func(n int, req *http.Request) (*http.Response, error) {
					if n == 1 && method == "Cancel" {
						<-req.Context().Done()
					}
					return reply(200), nil
				}}})
				if err != nil {
					t.Fatal(err)
				}
				defer tr.Close()
				err = get(tr).err
				want(t, "failure after a panic in "+method, failureOf(err), failure)
				want(t, "the error names the panic", strings.Contains(fmt.Sprint(err), "in "+method), failure == client.Permanent)
				want(t, "status of the call after a panic in "+method, get(tr).status, 200)
			})
		}
	}
}

type panickyBody struct{ reach func() }

func (b panickyBody) Read([]byte) (int, error) {
	b.reach()
	return 0, io.EOF
}

func TestAPanicInTheBaseOrAHookHarmsOnlyItsCall(t *testing.T) {
	for where, failure := range map[string]client.Failure{
		"base": client.Permanent, "body": client.Broken, "Caller": client.Permanent, "Unknown": client.Permanent, "OnAttempt": 0, "OnEvent": 0,
	} {
		for _, layers := range []string{"{bulkhead: 1}, {retry: 2}, {hedge: 1h}", "{bulkhead: 1}, dedupe, {retry: 2}"} {
			synctest.Test(t, func(t *testing.T) {
				var panicked atomic.Bool
				reach := func(place string) {
					if place == where && !panicked.Swap(true) {
						panic("in " + place)
					}
				}
				var last atomic.Int32
				tr := build(t, layers, transport.Options{
					Base: &script{answer: func(n int, _ *http.Request) (*http.Response, error) {
						if n == 1 {
							return reply(503), nil // so that the rest happens after a timer
						}
						reach("base")
						return &http.Response{StatusCode: http.StatusOK, ContentLength: -1, Body: io.NopCloser(panickyBody{func() { reach("body") }})}, nil
					}},
					Caller: func(*http.Request) string {
						reach("Caller")
						return "one"
					},
					Unknown: func(http.Header, []byte) bool {
						reach("Unknown")
						return false
					},
					OnAttempt: func(a transport.Attempt) {
						last.Store(int32(a.Reply.Failure))
						reach("OnAttempt")
					},
					OnEvent: func(client.Event) { reach("OnEvent") },
				})
				err := get(tr).err
				synctest.Wait()
				want(t, "the error names the panic in "+where, strings.Contains(fmt.Sprint(err), "in "+where), failure != 0)
				want(t, "failure after a panic in "+where, max(failureOf(err), client.Failure(last.Load())), failure)
				want(t, "status of the call after a panic in "+where, get(tr).status, 200)
			})
		}
	}
}

func TestAPanicInSharedWorkFailsOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, _ := scripted(t, "dedupe", after(time.Second, func(n int, _ *http.Request) (*http.Response, error) {
			if n == 1 {
				panic("in the base")
			}
			return reply(200), nil
		}))
		var failed atomic.Int32
		together(5, func(int) {
			if get(tr).err != nil {
				failed.Add(1)
			}
		})
		want(t, "calls that failed", failed.Load(), 1)
	})
}
