package rehearse

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/client/transport"
	"github.com/herdlab/herdlab/cmd/internal/shard"
	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/tally"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/live"
)

// GatewayOptions describe a real provider.
type GatewayOptions struct {
	Options
	// Requests are taken in turn, and sent as they are given.
	Requests []Request
	// Served says that it is herdlab's own, serving the same scenario. Each attempt
	// then carries its identity, and the run describes the scenario's provider.
	Served bool
}

// Gateway plans to run the scenario's strategies, one after another, against a
// real provider in place of the scenario's own.
func Gateway(s *scenarios.Scenario, options GatewayOptions) (*Plan, error) {
	requests, err := newRequests(options.Requests, options.Rules)
	if err != nil {
		return nil, err
	}
	if !options.Served {
		s = new(*s)
		s.Provider, s.About = fakeprovider.DefaultConfig(), ""
	}
	p, err := newPlan(s, results.Live, options.Options)
	if err != nil {
		return nil, err
	}
	described := &p.run.Scenario
	if !options.Served {
		fake := s.Provider.Describe()
		described.Assumptions = slices.DeleteFunc(described.Assumptions, func(line string) bool { return slices.Contains(fake, line) })
		described.Conditions["provider"] = "real"
		p.run.Notes = append(p.run.Notes, "The provider was real ("+requests.String()+"), so the scenario's own limits and faults were not used.")
	}
	described.Assumptions = append(described.Assumptions, "Strategies take turns to send "+requests.String()+".")

	stacks := s.Stacks()
	for _, stack := range stacks {
		e := &entrant{name: stack.Name, requests: requests}
		for _, tenant := range s.Tenants(stack) {
			e.most = max(e.most, mostAttempts(tenant))
		}
		if options.Shard != nil {
			e.division = shard.Divide(options.Shard.Count, s.Tenants(stack)...)
		}
		if err := p.divideCap(e, options.Requests); err != nil {
			return nil, err
		}
		p.entrants, p.run.Strategies = append(p.entrants, e), append(p.run.Strategies, tally.NewStrategy(stack))
	}
	p.play = func(ctx context.Context, t *turn) error {
		return p.playGateway(ctx, t, stacks[t.index], options.Served || options.Shard != nil)
	}
	return p, p.describeShard()
}

func (p *Plan) playGateway(ctx context.Context, t *turn, stack client.Strategy, identify bool) error {
	if t.serial > 0 && p.options.Shard == nil {
		p.waiting(t, "resting")
		sleep(ctx, p.options.Rest)
	}
	pool, err := p.connect(ctx, t)
	if err != nil {
		return t.notReady(err, "")
	}
	defer pool.Close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	t.recording.Sees = results.Observed{Calls: true, Attempts: true, Joined: true, Layers: true}
	trial := p.newTrial(t, p.timeZero(t), func(a *scenarios.Arrival) bool {
		a.Write = p.request(t, a).write // the request decides what is recorded
		return true
	})
	var wire http.RoundTripper = pool
	if t.most > 1 {
		wire = capped{pool, cmp.Or(t.metered, t.requests), stop}
	}
	clients, err := trial.Clients(stack, wire, identify)
	if err != nil {
		return err
	}
	w := &watch{plan: p, trial: trial, wire: func() (int64, int64) {
		counts := trial.Counts()
		return counts.Attempts, counts.Throttled
	}}
	w.attack(ctx, t, stop, live.Attack{
		Target: func(c *live.Call, target *vegeta.Target) {
			c.Label(target.Header)
			p.fill(t, c, target)
		},
		Send: func(c *live.Call, req *http.Request) (*http.Response, error) {
			seen, outcome := w.begin(c), results.Failed
			resp, err := clients.Send(c, req)
			if err == nil && resp.Header[transport.DegradedHeader] != nil {
				outcome = results.Degraded
			} else if err == nil && resp.StatusCode < http.StatusBadRequest {
				outcome = results.OK
			}
			w.end(seen, trial.Now(), outcome)
			return resp, err
		},
		Stop: clients.Close,
	})
	t.record = t.finish(ctx, trial, pool)
	return nil
}

// notReady notes why a trial could not begin. Detail is told and never saved.
func (t *turn) notReady(reason error, detail string) error {
	t.invalid = append(t.invalid, reason.Error())
	return notReady{fmt.Errorf("%s: %w%s", t.name, reason, detail)}
}

type notReady struct{ error }

func (notReady) Is(target error) bool { return target == ErrNotReady }

// capped stops a trial whose attempts outrun the cap. Retries of calls from
// different seconds can do so together, when a Retry-After gathers them.
type capped struct {
	pool     *live.Pool
	requests *requests
	stop     context.CancelCauseFunc
}

func (c capped) RoundTrip(req *http.Request) (*http.Response, error) {
	if host := c.requests.byAddress[addressOf(req.URL)]; host != nil {
		if err := host.Admit(); err != nil {
			c.stop(stopped{err})
			if req.Body != nil {
				req.Body.Close()
			}
			return nil, err
		}
	}
	return c.pool.RoundTrip(req)
}
