// Package service builds a scenario's provider for real clients: the server with the
// scenario's api block, its observer, its port, and the control that changes it while
// traffic flows.
package service

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/internal/observer"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/simulator"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// Options adjusts a Provider. The zero value is ready to use.
type Options struct {
	Seed uint64
	// Start is time zero of the faults and of the record, by default now. Before it
	// no fault is on, and attempts are answered but not recorded. If it is not known
	// yet, give a time far ahead and call SetStart.
	Start time.Time
	// CallOf, if set, says that a driver reports the calls with Begin and End. It is
	// the observer's option of that name.
	CallOf func(r *http.Request, body []byte) int64
	// Keep, if set, picks by number the calls to keep whole as samples.
	Keep func(number int64) bool
	// Warn, if set, is told once of each kind of failure of the harness's own.
	Warn func(error)

	// Shards says that the callers are live shards of the scenario, with the same time zero.
	Shards bool
	// Upstream, if set, gets the attempts that no limit, fault or route answers.
	Upstream http.Handler
	// Tag and Observe, if set, are the server's in place of the Observer's, which they must feed.
	Tag     func(r *http.Request, body []byte) any
	Observe func(server.Observation)
}

// shardSkew is how far ahead of the provider's clock a shard's may be.
const shardSkew = time.Second

// Provider is a scenario's provider with its observer. It is safe for concurrent use.
type Provider struct {
	Server   *server.Server
	Observer *observer.Observer
	Control  *Control
	// Routes are those that the Observer tells apart.
	Routes []observer.Route
	// Handler is what Listen serves. It is the Server, and may be replaced with a wrapper of it.
	Handler http.Handler

	scenario  *scenarios.Scenario
	options   Options
	described *results.Scenario // shared with the recorder
	listener  *server.Listener
	certFile  string

	mu       sync.Mutex
	failures []*failure
}

// New returns the provider of s, which answers once Listen is called, or through
// Transport. Call Close when done.
func New(s *scenarios.Scenario, options Options) (*Provider, error) {
	serving, observing, err := ReadAPI(&s.API)
	if err != nil {
		return nil, err
	}
	p := &Provider{scenario: s, options: options, described: new(s.Record())}
	config := s.Provider
	if options.Upstream == nil {
		for _, path := range []string{fakeprovider.ValidatePath, fakeprovider.SignupsPath} {
			observing.Routes = append(observing.Routes, observer.Route{Path: path, Label: path})
		}
	} else if config.Idempotency.Keys == fakeprovider.KeysOptional {
		config.Idempotency.Keys = fakeprovider.KeysIgnored // the upstream deals with them
	}

	reported := options.CallOf != nil
	observing.Seed, observing.Start = options.Seed, options.Start
	observing.CallOf, observing.Keep = options.CallOf, options.Keep
	observing.Sees = results.Observed{Calls: reported, Attempts: true, Joined: true, Provider: options.Upstream == nil}
	if reported || options.Shards {
		observing.ClientDeadline = s.Deadline // any other client has its own
	}
	if reported && options.Upstream == nil {
		observing.Controls = simulator.NewControls(context.Background(), s, options.Seed).Of(nil)
	}
	if options.Shards {
		observing.Skew = shardSkew
	}
	if !reported {
		p.described.Duration, p.described.Windows = 0, nil // it lasts until Close
	}
	p.Observer = observer.New(p.described, observing)
	p.Routes = observing.Routes

	serving.Seed, serving.Start = options.Seed, p.Observer.Start()
	serving.Other = options.Upstream
	serving.Tag, serving.Observe = options.Tag, options.Observe
	if options.Tag == nil {
		serving.Tag, serving.Observe = p.Observer.Tag, p.Observer.Observe
	}
	p.Server = server.New(config, serving)
	p.Handler = p.Server
	p.Control = NewControl(p.Server)
	return p, nil
}

// Transport reaches the provider with no socket, which suits testing/synctest.
func (p *Provider) Transport() http.RoundTripper { return p.Server.Transport() }

// SetStart moves a time zero that has not yet come.
func (p *Provider) SetStart(start time.Time) {
	p.Observer.SetStart(start)
	p.Control.restart(p.Observer.Start(), "")
}

// Record is what a Provider saw.
type Record struct {
	// Strategy holds one trial, and has no name.
	Strategy *results.Strategy
	// Notes and Invalid belong in the run's fields of those names.
	Notes, Invalid []string
}

// Stop stops serving, and finishes the work in hand. Close calls it too.
func (p *Provider) Stop() {
	p.Observer.Stop()
	// Closing the listener would drop the work in hand. With an upstream that is right,
	// since finishing it would pass it on.
	if p.options.Upstream == nil {
		p.Server.Drain()
	}
	if p.listener != nil {
		_ = p.listener.Close() // its errors have gone to Fail
	}
	p.Server.Close()
	if p.certFile != "" {
		_ = os.Remove(p.certFile)
	}
}

// Close stops serving and returns the record. Calls that have begun and not ended
// are unfinished. It must be called only once.
func (p *Provider) Close() Record {
	p.Stop()
	now := max(time.Since(p.Observer.Start()), time.Millisecond)
	if p.options.CallOf == nil {
		p.described.Duration = now.Round(time.Millisecond)
	}
	return p.recordOf(p.Observer.Finish(now))
}

// recordOf adds what the server knows to what the observer saw.
func (p *Provider) recordOf(seen observer.Record) Record {
	record := Record{Strategy: seen.Strategy, Notes: seen.Notes}
	note := func(format string, args ...any) { record.Notes = append(record.Notes, fmt.Sprintf(format, args...)) }
	if seen.Ignored > 0 && p.options.Shards {
		note("The shards' closing traffic and bystanders made %s, which count in no figure.", render.Plural(seen.Ignored, "more attempt"))
	}
	if strays := p.Server.Counts().Strays; strays > 0 {
		note("%s matched no route, or had a body too large or cut short, and count in no figure.", render.Plural(int64(strays), "request"))
	}
	if p.Control.closedPort() {
		note("While the port was closed, the provider could not count the attempts that it turned away.")
		// Attempts for each call would come out too low.
		record.Strategy.Sees.Attempts = p.options.CallOf == nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.failures {
		record.Invalid = append(record.Invalid, fmt.Sprintf("%v (%s)", f.first, render.Plural(f.count, "time")))
	}
	return record
}

// failure is one kind of failure of the harness's own.
type failure struct {
	kind  string
	first error
	count int64
}

// Fail notes a failure of the harness's own, which makes the run invalid. The first
// error of each kind is kept, and goes to Options.Warn.
func (p *Provider) Fail(kind string, err error) {
	p.mu.Lock()
	i := slices.IndexFunc(p.failures, func(f *failure) bool { return f.kind == kind })
	if i >= 0 {
		p.failures[i].count++
	} else {
		p.failures = append(p.failures, &failure{kind: kind, first: err, count: 1})
	}
	p.mu.Unlock()
	if i < 0 && p.options.Warn != nil {
		p.options.Warn(err)
	}
}
