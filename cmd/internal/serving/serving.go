// Package serving is what "herdlab serve" adds to a scenario's provider: the admin
// API, Prometheus metrics, the attempt log, the fault proxy and live shards.
package serving

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/herdlab/herdlab/cmd/internal/admin"
	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/observer"
	"github.com/herdlab/herdlab/internal/service"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// Options adjusts a Provider. The zero value is ready to use.
type Options struct {
	Seed uint64
	// Start is time zero of the faults and of the record, by default now.
	Start time.Time
	// Mark, if set, says that the callers are the live shards of one run, and the
	// record then counts what they count. It returns what names the call of a
	// rehearsal that an attempt belongs to, or 0. It is called from many goroutines
	// at once, and must not keep the body.
	Mark func(r *http.Request, body []byte) uint64
	// Upstream, if set, gets the attempts that no limit, fault or route answers.
	Upstream *guard.Target
	// Log, if set, gets one line of JSON for each attempt.
	Log io.Writer
	// Warn, if set, is told once of each kind of failure of the harness's own.
	Warn func(error)
}

// Provider is a provider that runs by itself. It is safe for concurrent use.
type Provider struct {
	*service.Provider
	options  Options
	metrics  *metrics
	log      *attemptLog     // nil without Options.Log
	upstream *upstream       // nil without Options.Upstream
	admin    *admin.Listener // nil unless Open started one
}

// New returns the provider of s, which answers once Open is called. Call Finish or
// Close when done.
func New(s *scenarios.Scenario, options Options) (*Provider, error) {
	if options.Warn == nil {
		options.Warn = func(error) {}
	}
	p := &Provider{options: options}
	core := service.Options{
		Seed: options.Seed, Start: options.Start, Warn: options.Warn, Shards: options.Mark != nil,
		Tag: p.tag, Observe: p.observe,
	}
	if options.Upstream != nil {
		p.upstream = newUpstream(p)
		core.Upstream, core.Tag, core.Observe = p.upstream.proxy, p.upstream.tag, p.upstream.observe
	}
	var err error
	if p.Provider, err = service.New(s, core); err != nil {
		return nil, err
	}
	if p.upstream != nil {
		p.Handler = p.upstream
	}
	p.metrics = newMetrics(p)
	if options.Log != nil {
		p.log = newLog(options.Log, p.Observer.Start(), options.Warn)
	}
	return p, nil
}

func (p *Provider) tag(r *http.Request, body []byte) any { return p.arrive(r, body) }

func (p *Provider) arrive(r *http.Request, body []byte) *observer.Attempt {
	req := p.Observer.Classify(r, body)
	switch id := &req.Identity; {
	case p.options.Mark == nil:
	case id.Call == 0:
		id.Call = p.options.Mark(r, body)
	case id.Call%2 == 0:
		// A live driver gives even numbers to closing traffic and bystanders.
		req.Call = observer.Ignore
	}
	return p.Observer.Arrive(req)
}

func (p *Provider) observe(seen server.Observation) {
	a := seen.Tag.(*observer.Attempt)
	p.complete(a, p.Observer.ResultOf(a, seen), accountOf(seen))
}

// complete tells the metrics, the log and the observer how an attempt ended.
func (p *Provider) complete(a *observer.Attempt, result observer.Result, account account) {
	e := entry{
		account: account,
		method:  a.Method,
		route:   p.routeLabel(result.Route),
		outcome: outcomeOf(&result),
		answer:  result.Answer,
		arrived: a.Arrived,
		took:    max(result.Ended-a.Arrived, 0),
	}
	p.metrics.count(&e)
	if p.log != nil {
		p.log.add(&e)
	}
	p.Observer.Complete(a, result)
}

// routeLabel names a route, which may be nil, in the metrics and the log.
func (p *Provider) routeLabel(route *observer.Route) string {
	switch {
	case route != nil:
		return route.Label
	case p.upstream != nil:
		return "upstream"
	}
	return "other"
}

// Open takes the provider's port, and the admin API's unless adminAddr is "none".
// With no adminAddr that is the next port on loopback, or any if that one is taken.
func (p *Provider) Open(addr, adminAddr, token string) error {
	err := p.Listen(addr)
	if err != nil || adminAddr == "none" {
		return err
	}
	options := admin.Options{Token: token, Metrics: p.metrics.handler()}
	if adminAddr != "" {
		p.admin, err = admin.Listen(adminAddr, p.Control, options)
		return err
	}
	p.admin, err = admin.Listen(nextPort(addr), p.Control, options)
	if errors.Is(err, admin.ErrPortInUse) {
		p.admin, err = admin.Listen("0", p.Control, options)
	}
	return err
}

// nextPort returns the port after that of addr, or "0" if there is no such port.
func nextPort(addr string) string {
	_, text, _ := net.SplitHostPort(service.Address(addr))
	if port, _ := strconv.Atoi(text); port > 0 && port < 65535 {
		return strconv.Itoa(port + 1)
	}
	return "0"
}

// AdminURL returns the base URL of the admin API, or "" if there is none.
func (p *Provider) AdminURL() string {
	if p.admin == nil {
		return ""
	}
	return p.admin.URL()
}

// snapshotEvery leaves time for a slow save, within the minute that a kill may cost.
const snapshotEvery = 30 * time.Second

// KeepSaving calls save with the run so far, twice a minute from time zero on, until ctx ends.
func (p *Provider) KeepSaving(ctx context.Context, save func(*results.Run) error) {
	ticker := time.NewTicker(snapshotEvery)
	defer ticker.Stop()
	failing := false
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			if now.Before(p.Observer.Start()) {
				continue
			}
		}
		err := save(p.Snapshot(p.assumptions()...))
		if err != nil && !failing {
			p.options.Warn(fmt.Errorf("the run so far is not saved, but serving and recording go on: %w", err))
		}
		failing = err != nil
	}
}

func (p *Provider) assumptions() []string {
	if p.upstream == nil {
		return nil
	}
	return []string{"What no limit, fault or route answers goes on to " + p.options.Upstream.String() + "."}
}

// Close is Finish for a caller that wants no run.
func (p *Provider) Close() { _, _ = p.Finish() }

// Finish stops serving and returns the run. The error says why the log lacks some
// attempts, and takes nothing from the run. It must be called only once.
func (p *Provider) Finish() (*results.Run, error) {
	if p.admin != nil {
		p.admin.Close()
	}
	p.Stop()
	var notes []string
	if p.upstream != nil {
		notes = p.upstream.close()
	}
	run := p.Provider.Finish(p.assumptions()...)
	run.Notes = append(run.Notes, notes...)
	if p.log == nil {
		return run, nil
	}
	err := p.log.close()
	if err != nil {
		run.Notes = append(run.Notes, "Trouble: "+err.Error()+".")
	}
	return run, err
}
