package transport_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/client/transport"
)

const idleConns = 20

// dropServer reads a request for /drop and closes its connection, or resets it for /reset.
type dropServer struct {
	*httptest.Server
	dropped, served atomic.Int32
}

func newDropServer(t *testing.T, start func(*httptest.Server)) *dropServer {
	s := new(dropServer)
	var warming sync.WaitGroup
	warming.Add(idleConns)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/warm":
			warming.Done()
			warming.Wait()
		case "/drop", "/reset":
			s.dropped.Add(1)
			conn, _, _ := http.NewResponseController(w).Hijack()
			if tcp, ok := conn.(*net.TCPConn); ok && r.URL.Path == "/reset" {
				_ = tcp.SetLinger(0)
			}
			conn.Close()
		default:
			s.served.Add(1)
		}
	}))
	start(s.Server)
	t.Cleanup(s.Close)
	return s
}

func (s *dropServer) base(t *testing.T) *http.Transport {
	base := s.Client().Transport.(*http.Transport).Clone()
	base.MaxIdleConnsPerHost = idleConns
	t.Cleanup(base.CloseIdleConnections)
	return base
}

// warm fills the pool of idle connections.
func (s *dropServer) warm(t *testing.T, rt http.RoundTripper) {
	together(idleConns, func(int) { want(t, "warming", do(t.Context(), rt, http.MethodGet, s.URL+"/warm", nil).err, nil) })
}

func TestAWriteThatMayHaveBeenProcessedIsSentOnce(t *testing.T) {
	plainAndWrapped(t, func(t *testing.T, wrap func(http.RoundTripper) http.RoundTripper) {
		for _, start := range []func(*httptest.Server){(*httptest.Server).Start, (*httptest.Server).StartTLS} {
			for _, c := range []struct {
				path, body string
				header     []string
			}{{"/drop", "x", nil}, {"/reset", "x", nil}, {"/drop", "", nil}, {"/drop", "x", []string{"X-Idempotency-Key", "mine"}}} {
				s := newDropServer(t, start)
				tr := build(t, "idempotency, {timeout: 1m}", transport.Options{Base: wrap(s.base(t))})
				s.warm(t, tr)
				got := do(t.Context(), tr, http.MethodPost, s.URL+c.path, strings.NewReader(c.body), c.header...)
				want(t, "failure", failureOf(got.err), client.Broken)
				s.Close()
				want(t, "requests to "+s.URL+c.path, s.dropped.Load(), 1)
			}
		}
	})
}

func TestAKeyThatAWrapperAddsCausesNoResend(t *testing.T) {
	s := newDropServer(t, (*httptest.Server).Start)
	base := transport.Once(s.base(t))
	tr := build(t, "{timeout: 1m}", transport.Options{Base: wrapped(roundTripFunc(func(req *http.Request) (*http.Response, error) {
		req.Header.Set("Idempotency-Key", "the wrapper's")
		return base.RoundTrip(req)
	}))})
	s.warm(t, tr)
	want(t, "failure", failureOf(do(t.Context(), tr, http.MethodPost, s.URL+"/drop", strings.NewReader("x")).err), client.Broken)
	want(t, "requests", s.dropped.Load(), 1)
}

func TestAReadThatMayHaveArrivedIsResentOnlyOnce(t *testing.T) {
	plainAndWrapped(t, func(t *testing.T, wrap func(http.RoundTripper) http.RoundTripper) {
		s := newDropServer(t, (*httptest.Server).Start)
		var resent atomic.Int32
		tr := build(t, "{timeout: 1m}", transport.Options{
			Base: wrap(s.base(t)), OnAttempt: func(a transport.Attempt) { resent.Add(int32(a.Resent)) },
		})
		s.warm(t, tr)
		want(t, "failure", failureOf(do(t.Context(), tr, http.MethodGet, s.URL+"/reset", nil).err), client.Broken)
		want(t, "requests", s.dropped.Load(), 2)
		want(t, "resends reported", resent.Load(), 1)
	})
}

// forgotten is a connection that the network has forgotten once dead is set: the client
// learns of it only when it next writes.
type forgotten struct {
	net.Conn
	dead       atomic.Bool
	writeFails bool
}

func (c *forgotten) Write(p []byte) (int, error) {
	switch {
	case !c.dead.Load():
		return c.Conn.Write(p)
	case c.writeFails, c.Conn.(*net.TCPConn).CloseRead() != nil:
		return 0, errors.New("broken pipe")
	}
	return len(p), nil
}

func TestIdleConnectionsThatHaveDiedFailNoCall(t *testing.T) {
	plainAndWrapped(t, func(t *testing.T, wrap func(http.RoundTripper) http.RoundTripper) {
		for _, c := range []struct {
			method, layers, body string
			writeFails           bool
		}{
			{"GET", "{timeout: 1m}", "", false}, {"GET", "{timeout: 1m}", "", true},
			{"POST", "{timeout: 1m}", "x", true}, {"POST", "idempotency", "x", true},
		} {
			s := newDropServer(t, (*httptest.Server).Start)
			conns := make(chan *forgotten, 100)
			base := s.base(t)
			base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, address)
				f := &forgotten{Conn: conn, writeFails: c.writeFails}
				conns <- f
				return f, err
			}
			tr := build(t, c.layers, transport.Options{Base: wrap(base)})
			s.warm(t, tr)
			for range idleConns {
				(<-conns).dead.Store(true)
			}
			want(t, "error of a "+c.method+" under "+c.layers, do(t.Context(), tr, c.method, s.URL, strings.NewReader(c.body)).err, nil)
			want(t, "requests", s.served.Load(), 1)
		}
	})
}

func TestAWrapperMaySendRequestsOfItsOwn(t *testing.T) {
	arrived, second := make(chan struct{}), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/first":
			close(arrived)
			<-second
		case "/second":
			close(second)
		}
	}))
	defer server.Close()
	base := server.Client().Transport
	tr := build(t, "{timeout: 1m}", transport.Options{Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
		want(t, "error of a request before", do(req.Context(), base, http.MethodGet, server.URL+"/token", nil).err, nil)
		go func() {
			<-arrived
			do(req.Context(), base, http.MethodGet, server.URL+"/second", nil)
		}()
		return base.RoundTrip(req)
	})})
	want(t, "error", do(t.Context(), tr, http.MethodGet, server.URL+"/first", nil).err, nil)
}

func TestAPlainBaseSpeaksHTTP2(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) }))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	base := &http.Transport{MaxIdleConnsPerHost: 50}
	base.CloseIdleConnections() // makes its TLS settings, which a literal could not give and keep HTTP/2
	base.TLSClientConfig.RootCAs = server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	defer base.CloseIdleConnections()
	for _, given := range []http.RoundTripper{base, transport.Once(base)} {
		want(t, "protocol", do(t.Context(), named(t, "dotnet", transport.Options{Base: given}), http.MethodGet, server.URL, nil).body, "HTTP/2.0")
	}
}

// serveHTTP2 serves one connection. It turns the first request of all away with refuse.
func serveHTTP2(conn net.Conn, requests *atomic.Int32, refuse func(*http2.Framer, uint32) error) {
	defer conn.Close()
	in := bufio.NewReader(conn)
	_, err := in.Discard(len(http2.ClientPreface))
	framer := http2.NewFramer(conn, in)
	err = errors.Join(err, framer.WriteSettings())
	for err == nil {
		var frame http2.Frame
		frame, err = framer.ReadFrame()
		data, ok := frame.(*http2.DataFrame)
		if !ok || !data.StreamEnded() {
			continue
		}
		if requests.Add(1) == 1 {
			err = refuse(framer, data.StreamID)
			continue
		}
		var block strings.Builder
		_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: ":status", Value: "200"})
		err = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: data.StreamID, BlockFragment: []byte(block.String()), EndStream: true, EndHeaders: true})
	}
}

func TestHTTP2ResendsWhatWasNotProcessed(t *testing.T) {
	plainAndWrapped(t, func(t *testing.T, wrap func(http.RoundTripper) http.RoundTripper) {
		for name, c := range map[string]struct {
			refuse func(*http2.Framer, uint32) error
			status int
		}{
			"GOAWAY":              {func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeNo, nil) }, 200},
			"REFUSED_STREAM":      {func(f *http2.Framer, id uint32) error { return f.WriteRSTStream(id, http2.ErrCodeRefusedStream) }, 200},
			"INTERNAL_ERROR":      {func(f *http2.Framer, id uint32) error { return f.WriteRSTStream(id, http2.ErrCodeInternal) }, 0},
			"a closed connection": {func(*http2.Framer, uint32) error { return io.EOF }, 0},
		} {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			var requests atomic.Int32
			go func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					context.AfterFunc(t.Context(), func() { conn.Close() })
					go serveHTTP2(conn, &requests, c.refuse)
				}
			}()
			base := &http.Transport{Protocols: new(http.Protocols)}
			base.Protocols.SetUnencryptedHTTP2(true)
			tr := build(t, "idempotency", transport.Options{Base: wrap(base)})
			got := do(t.Context(), tr, http.MethodPost, "http://"+listener.Addr().String(), strings.NewReader("x"))
			want(t, "status after "+name, got.status, c.status)
			want(t, "resent after "+name, requests.Load() == 2, c.status == 200)
			listener.Close()
			base.CloseIdleConnections()
		}
	})
}
