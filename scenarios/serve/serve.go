// Package serve runs a scenario's provider for real clients, and records what
// it sees, for minutes or days, in bounded memory.
//
// By itself a Provider sees only attempts, and joins them into calls where it
// honestly can. A driver that also makes the calls sets Options.CallOf and
// reports each with Begin and End.
package serve

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/herdlab/herdlab/internal/sockets"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/internal/admin"
	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/proxy"
	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// Options adjusts a Provider. The zero value is ready to use.
type Options struct {
	Seed uint64
	// Start is time zero of the faults and of the record, by default now.
	// Before it no fault is on and attempts are answered but not recorded. If
	// it is not known yet, give a time far ahead and call SetStart.
	Start time.Time
	// Shards is set if the callers are live shards. It does not go with CallOf.
	Shards *Shards
	// Upstream, if set, gets the attempts that no limit, fault or route answers.
	Upstream *guard.Target
	// Log, if set, gets one line of JSON for each attempt.
	Log io.Writer
	// Warn, if set, is told once of each kind of trouble of the harness's own.
	Warn func(error)

	// CallOf, if set, returns the number given to Begin of the call that an
	// attempt belongs to, or 0 if it cannot tell, or less to have it answered
	// and not recorded. It is called from many goroutines at once, and must not
	// keep the body.
	CallOf func(r *http.Request, body []byte) int64
	// Keep, if set, picks by number the calls to keep whole as samples.
	Keep func(number int64) bool
}

// Provider is a scenario's provider with a recorder. It is safe for concurrent use.
type Provider struct {
	scenario *scenarios.Scenario
	opts     Options
	// described is the recorder's idea of the scenario.
	described *results.Scenario
	recording recording
	server    *server.Server
	control   *admin.Control
	proxy     *proxy.Proxy
	handler   http.Handler
	inFlight  sync.RWMutex // read-locked by each request that may go upstream
	listener  *server.Listener
	certFile  string

	mu       sync.Mutex
	troubles []trouble
}

// New returns the provider of s, which answers once Listen is called, or
// through Transport. Call Close or Finish when done.
func New(s *scenarios.Scenario, opts Options) (*Provider, error) {
	p := &Provider{scenario: s, opts: opts, described: new(s.Record())}
	r := &p.recording
	r.prints, r.callOf, r.start = newFingerprinter(s.API.KeyHeader), opts.CallOf, monotonic(cmp.Or(opts.Start, time.Now()))
	r.shards = opts.Shards
	serving := server.Options{
		Seed: opts.Seed, Start: r.start, Tag: r.arrive, Observe: r.observe,
		AnyPath: s.API.AnswersAnyPath(), APIKeyHeader: s.API.KeyHeader, MaxBody: int64(cmp.Or(s.API.MaxBody, 16)) << 20,
	}
	if err := p.route(&serving); err != nil {
		return nil, err
	}
	r.metrics = newMetrics(&r.routes)
	if opts.Log != nil {
		r.log = newLog(opts.Log, func(err error) { p.trouble("log", err, false) })
	}

	sees := results.Observed{Calls: opts.CallOf != nil, Attempts: true, Joined: true, Provider: opts.Upstream == nil}
	if !sees.Calls {
		p.described.Duration, p.described.Windows = 0, nil // as long as it turns out to be
	}
	r.recorder = recorder.New(p.described, results.Options{Seed: opts.Seed, Sees: sees, Keep: opts.Keep})
	if sees.Calls || opts.Shards != nil {
		r.habits.Deadline = s.Deadline // any other client has its own
	}
	book := book{recorder: r.recorder, habits: &r.habits}
	if sees.Calls {
		r.given = &givenCalls{book: book, calls: map[int64]*call{}}
		r.calls = r.given
	} else {
		r.calls = &joiner{book: book, recycle: r.recycle, named: map[uint64]*call{}, latest: map[uint64]*call{}}
	}

	config := s.Provider
	if opts.Upstream != nil && config.Idempotency.Keys == fakeprovider.KeysOptional {
		config.Idempotency.Keys = fakeprovider.KeysIgnored // they are the upstream's business
	}
	p.server = server.New(config, serving)
	p.control, p.handler = admin.NewControl(p.server), p.server
	r.metrics.watch(p.server, p.control)
	if opts.Upstream != nil {
		forward := r.forward(p.server)
		p.handler = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			p.inFlight.RLock()
			defer p.inFlight.RUnlock()
			forward.ServeHTTP(w, req)
		})
	}
	return p, nil
}

// monotonic returns the same instant, tied to the clock that is never set back.
func monotonic(t time.Time) time.Time {
	now := time.Now()
	return now.Add(t.Sub(now))
}

// route gives the server the scenario's routes, and the rest to the upstream if there is one.
func (p *Provider) route(serving *server.Options) error {
	rs, api := &p.recording.routes, &p.scenario.API
	rs.byEndpoint, rs.other = map[uint64][]*route{}, &route{label: "other"}
	for i := range api.Routes {
		own := &api.Routes[i]
		response, err := own.Response()
		if err != nil {
			return err
		}
		serving.Routes = append(serving.Routes, server.Route{Method: own.Method, Path: string(own.Path), Success: response})
		rs.add(string(own.Path), &route{own.Path.Redacted(), own.Method, own.Harmless, response.Status, response.Header})
	}
	serving.Errors = map[int]http.Handler{}
	for i := range api.Errors {
		response, err := api.Errors[i].Response()
		if err != nil {
			return err
		}
		serving.Errors[response.Status] = response
	}
	if p.opts.Upstream == nil {
		rs.add(fakeprovider.ValidatePath, &route{label: fakeprovider.ValidatePath})
		rs.add(fakeprovider.SignupsPath, &route{label: fakeprovider.SignupsPath})
		return nil
	}
	rs.other.label, rs.upstream = "upstream", rs.other
	p.proxy = proxy.New(p.opts.Upstream, proxy.Options{
		Answered: p.recording.answered,
		Failed:   func(err error) { p.trouble("upstream", err, false) },
		Capped:   func(err error) { p.trouble("cap", err, true) },
	})
	serving.Other = p.proxy
	return nil
}

// Listen serves on addr, such as "127.0.0.1:0". A port alone is on loopback.
func (p *Provider) Listen(addr string) error {
	options := server.ListenOptions{Handler: p.handler, OnError: func(err error) { p.trouble("listener", err, true) }}
	// Idle connections must make room before the process runs out of descriptors.
	options.MaxConns = sockets.Limit() - 128
	if p.opts.Upstream != nil || p.opts.CallOf != nil {
		options.MaxConns /= 2 // the other half are outgoing
	}
	options.MaxConns = max(16, min(options.MaxConns, server.DefaultMaxConns))
	if t := p.scenario.API.TLS; t != nil {
		var made []byte
		var err error
		if options.TLS, made, err = t.Load(); err == nil && made != nil {
			err = p.saveCertificate(made)
		}
		if err != nil {
			return err
		}
	}
	addr = admin.Address(addr)
	listener, err := p.server.Listen(addr, options)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("cannot listen on %s: another program is using that port; choose another with --listen, or port 0 for any free one", addr)
	}
	p.listener = listener
	return err
}

func (p *Provider) saveCertificate(pem []byte) error {
	file, err := os.CreateTemp("", "herdlab-*.pem")
	if err == nil {
		p.certFile = file.Name()
		_, err = file.Write(pem)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot save the certificate for clients to trust: %w", err)
	}
	return nil
}

// Addr returns the host and port that Listen took.
func (p *Provider) Addr() string { return p.listener.Addr() }

// URL returns the base URL for a client on this machine, with no slash at the end.
func (p *Provider) URL() string {
	url := p.listener.URL()
	if host, port, _ := net.SplitHostPort(p.Addr()); net.ParseIP(host).IsUnspecified() {
		url = strings.TrimSuffix(url, p.Addr()) + "127.0.0.1:" + port
	}
	return url
}

// CertFile names a PEM file for clients to trust, if Listen made a
// certificate. It lasts until the Provider is closed.
func (p *Provider) CertFile() string { return p.certFile }

// Transport reaches the provider with no socket, which suits testing/synctest.
// It is not for a provider with an upstream.
func (p *Provider) Transport() http.RoundTripper { return p.server.Transport() }

// Control changes the provider while traffic flows, and says which faults are on.
func (p *Provider) Control() *admin.Control { return p.control }

// Metrics serves the provider's metrics to Prometheus.
func (p *Provider) Metrics() http.Handler {
	return promhttp.HandlerFor(p.recording.metrics.registry, promhttp.HandlerOpts{})
}

// SetStart moves a time zero that has not yet come.
func (p *Provider) SetStart(start time.Time) {
	start = monotonic(start)
	p.control.RestartAt(start)
	p.recording.mu.Lock()
	defer p.recording.mu.Unlock()
	p.recording.start = start
}

// Counts returns the figures so far, for a view of progress.
func (p *Provider) Counts() Counts {
	p.recording.mu.Lock()
	defer p.recording.mu.Unlock()
	counts := p.recording.counts
	if p.recording.calls != nil {
		counts.Outcomes = p.recording.recorder.Counts().Outcomes
	}
	return counts
}

// Begin notes a call before it is sent: its number, from 1, when it was due
// and how much later it started. It needs Options.CallOf.
func (p *Provider) Begin(number int64, due, lag time.Duration) {
	r := &p.recording
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.calls != nil {
		r.counts.Calls++
		r.given.begin(number, due)
		r.recorder.Lag(lag)
	}
}

// End gives a call its outcome, at a time since time zero. Pass results.OK for
// any real answer: the deadline is applied here.
func (p *Provider) End(number int64, at time.Duration, outcome results.Outcome) {
	r := &p.recording
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.calls != nil {
		r.given.end(number, at, outcome)
	}
}

// trouble is a kind of failure of the harness's own: its first error, and how many there were.
type trouble struct {
	kind    string
	err     error
	count   int64
	invalid bool
}

func (p *Provider) trouble(kind string, err error, invalid bool) {
	p.mu.Lock()
	i := slices.IndexFunc(p.troubles, func(t trouble) bool { return t.kind == kind })
	if i >= 0 {
		p.troubles[i].count++
	} else {
		p.troubles = append(p.troubles, trouble{kind, err, 1, invalid})
	}
	p.mu.Unlock()
	if i < 0 && p.opts.Warn != nil {
		p.opts.Warn(err)
	}
}
