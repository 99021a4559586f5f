package rehearse

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/serve"
)

// network is a server that only its own fake dialer reaches, whatever the host.
type network struct {
	conns    chan net.Conn
	closed   chan struct{}
	closing  sync.Once
	server   *http.Server
	dials    atomic.Int64
	requests atomic.Int64
	// provider is how an app reaches the provider of the trial in progress.
	provider atomic.Pointer[http.Client]
	attempts atomic.Int64
}

func newNetwork(t *testing.T, handle func(*network, http.ResponseWriter, *http.Request)) *network {
	n := &network{conns: make(chan net.Conn), closed: make(chan struct{})}
	n.server = &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:gosec // in memory
		n.requests.Add(1)
		handle(n, w, r)
	})}
	go func() { _ = n.server.Serve(n) }()
	t.Cleanup(func() {
		n.server.Close()
		time.Sleep(time.Minute) // of virtual time, for handlers to return
	})
	return n
}

func (n *network) Accept() (net.Conn, error) {
	select {
	case conn := <-n.conns:
		return conn, nil
	case <-n.closed:
		return nil, net.ErrClosed
	}
}

func (n *network) Close() error   { n.closing.Do(func() { close(n.closed) }); return nil }
func (n *network) Addr() net.Addr { return &net.TCPAddr{} }

func (n *network) rules() Rules {
	return Rules{
		Lookup: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("192.0.2.1")}, nil
		},
		Dial: func(context.Context, string, string) (net.Conn, error) {
			n.dials.Add(1)
			ours, theirs := net.Pipe()
			select {
			case n.conns <- theirs:
				return ours, nil
			case <-n.closed:
				return nil, errors.New("connection refused")
			}
		},
	}
}

// ask makes up to so many attempts at once, and returns the last status.
func (n *network) ask(attempts int, query, body string, header http.Header) (status int) {
	for range attempts {
		req, _ := http.NewRequest(http.MethodGet, "http://provider.test/v1/validate?"+query, strings.NewReader(body))
		if header != nil {
			req.Header = header
		}
		n.attempts.Add(1)
		resp, err := n.provider.Load().Do(req)
		if err != nil {
			return http.StatusBadGateway
		}
		_, _ = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
		if status = resp.StatusCode; status == http.StatusOK {
			break
		}
	}
	return status
}

func get(url string) []Request { return []Request{{Method: http.MethodGet, URL: url}} }

// rehearse runs a scenario against the network's app.
func (n *network) rehearse(t *testing.T, scenario string, options AppOptions) *results.Run {
	t.Helper()
	options.Rules = n.rules()
	options.attach = func(p *serve.Provider) { n.provider.Store(&http.Client{Transport: p.Transport()}) }
	if options.Apps == nil {
		options.Apps = []App{{Name: "app", Requests: get("http://127.0.0.1/?email={email}")}}
	}
	return must(must(Apps(parse(scenario), options)).Run(t.Context()))
}

func parse(scenario string) *scenarios.Scenario {
	return must(scenarios.Parse("test.yaml", []byte(scenario)))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func says(t *testing.T, text string, lines ...string) {
	t.Helper()
	if !strings.Contains(strings.Join(lines, "\n"), text) {
		t.Errorf("want %q in %q", text, lines)
	}
}

func fails(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("err = %v, want %q and no secret", err, text)
	}
}
