package herdtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/internal/realtime"
	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/internal/tally"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

const (
	// tick keeps apart what would happen at one instant. A client that seeds its
	// jitter from the clock would otherwise draw one value for a whole burst.
	tick = 101 * time.Nanosecond
	// grace is how long calls get to return once their context has been cancelled.
	grace = 10 * time.Minute
	// spareWorkers are kept between calls, as a new goroutine must grow its stack.
	spareWorkers = 32
	// bypassAfter is how many calls may end before any attempt reaches the base.
	bypassAfter = 100
)

// play is one trial of the user's client, inside a bubble.
type play struct {
	test        *Test
	scenario    *scenarios.Scenario
	description *results.Scenario
	seed        uint64
	result      realtime.Result
	watchdog

	trial    *realtime.Trial
	provider http.RoundTripper
	stop     context.CancelCauseFunc
	over     atomic.Bool
	instant  atomic.Int64 // the latest that has been given to a call or a reply

	mu        sync.Mutex
	byAddress map[string][]*flight // calls in progress
	answered  map[uint64]bool      // the addresses that the provider has really answered
	addressed bool                 // requests have been seen to carry addresses
	unjoined  bool
	attempts  int
	returned  int
	lastErr   error
}

// flight is a call in the user's client. Its notes are guarded by play.mu.
type flight struct {
	*realtime.Call
	address  string
	attempts int
	open     []*attempt
	answered bool
	returned bool
}

type flightKey struct{}

func (p *play) run() error {
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	p.stop, p.byAddress, p.answered = stop, map[string][]*flight{}, map[uint64]bool{}

	instances := p.scenario.Client.Instances
	start := time.Now().Add((time.Duration(instances) * tick).Truncate(time.Second) + time.Second)
	p.trial = realtime.NewTrial(p.scenario, p.description, realtime.TrialOptions{Start: start, Options: results.Options{
		Seed: p.seed, Instances: instances, Sees: results.Observed{Calls: true, Attempts: true, Joined: true, Provider: true},
	}})
	var provider *server.Server
	provider, p.provider = realtime.InMemory(p.scenario.Provider, server.Options{
		Seed: p.seed, Start: start, AnyPath: true, Routes: p.test.Routes, Observe: p.observe,
	})
	defer provider.Close()
	bystanders, err := p.trial.Clients(client.Strategy{Name: "none"}, p.provider, true)
	if err != nil {
		return err
	}
	callers := make([]CallFunc, instances)
	for i := range callers {
		callers[i] = p.test.Caller(base{p})
		time.Sleep(tick)
	}

	var stuck, idle atomic.Int64
	handover := make(chan *realtime.Call)
	work := func(c *realtime.Call) {
		for c != nil {
			if c.Tenant == 0 {
				p.call(ctx, c, callers[c.Instance(instances)])
			} else if resp, err := bystanders.Send(c, Call{live: c}.Request(ctx)); err == nil {
				resp.Body.Close()
			}
			stuck.Add(-1)
			if c = nil; idle.Add(1) <= spareWorkers {
				c = <-handover
			}
			idle.Add(-1)
		}
	}
	go p.heartbeat(ctx)
	for c := p.trial.Next(ctx); c != nil; c = p.trial.Next(ctx) {
		p.ownInstant()
		p.trial.Started(c)
		stuck.Add(1)
		select {
		case handover <- c:
		default:
			go work(c)
		}
	}
	close(handover)
	p.result = p.trial.Finish()
	p.result.Record.Trials[0].Lag = nil // virtual time has none
	failure := context.Cause(ctx)
	p.over.Store(true)
	stop(nil)
	bystanders.Close()
	provider.Close()
	for waited := time.Duration(0); stuck.Load() > 0 && waited < grace; waited += time.Second {
		time.Sleep(time.Second)
		p.beat()
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.result.Record.Sees.Joined = !p.unjoined
	switch {
	case failure != nil:
		return failure
	case stuck.Load() > 0:
		return p.deadlock(stuck.Load())
	case p.attempts == 0 && p.returned > 0:
		return p.bypassed()
	}
	return nil
}

// heartbeat tells the watchdog that time moves while no calls arrive.
func (p *play) heartbeat(ctx context.Context) {
	ticker := time.NewTicker(max(p.scenario.Horizon()/10_000, 100*time.Millisecond))
	defer ticker.Stop()
	for !p.abandoned.Load() {
		select {
		case <-ticker.C:
			p.beat()
		case <-ctx.Done():
			return
		}
	}
	p.stop(errors.New("abandoned"))
}

// ownInstant returns at a time at which no other call starts or reply comes.
func (p *play) ownInstant() {
	p.beat()
	for now := time.Now().UnixNano(); ; {
		last := p.instant.Load()
		if at := max(now, last+int64(tick)); p.instant.CompareAndSwap(last, at) {
			time.Sleep(time.Duration(at - now))
			return
		}
	}
}

func (p *play) call(ctx context.Context, c *realtime.Call, caller CallFunc) {
	call := Call{Email: c.Email(), Write: c.Write, live: c}
	f := &flight{Call: c, address: firstAddress(call.Email)}
	p.mu.Lock()
	p.byAddress[f.address] = append(p.byAddress[f.address], f)
	p.mu.Unlock()
	returned := false
	defer func() {
		if failure := recover(); failure != nil {
			p.stop(fmt.Errorf("the client panicked: %v\n\n%s", failure, debug.Stack()))
		} else if !returned {
			p.stop(errors.New("a call ended its goroutine, as t.Fatal does; return an error instead"))
		}
	}()
	p.end(f, caller(context.WithValue(ctx, flightKey{}, f), call))
	returned = true
}

// end gives a call its outcome. It is released once its attempts have ended too.
func (p *play) end(f *flight, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trial.End(f.Call, p.trial.Now(), p.outcome(f, err))
	if others := slices.DeleteFunc(p.byAddress[f.address], func(o *flight) bool { return o == f }); len(others) > 0 {
		p.byAddress[f.address] = others
	} else {
		delete(p.byAddress, f.address)
	}
	for _, a := range slices.Clone(f.open) {
		if a.answer.Status != 0 { // its body was neither read nor closed
			p.settle(a, nil)
		}
	}
	if f.returned = true; len(f.open) == 0 {
		p.trial.Release(f.Call)
	}
	p.lastErr = cmp.Or(err, p.lastErr)
	if p.returned++; p.returned == bypassAfter && p.attempts == 0 && !p.over.Load() {
		p.stop(p.bypassed())
	}
}

func (p *play) outcome(f *flight, err error) results.Outcome {
	known := !p.unjoined // or else attempts that seem to be missing may have been made
	switch {
	case errors.Is(err, ErrDegraded):
		return results.Degraded
	case errors.Is(err, ErrRejected), err != nil && f.attempts == 0 && known:
		return results.Rejected
	case err != nil:
		return results.Failed
	case known && !f.answered && !p.answered[fakeprovider.KeyOf(f.address)] && (f.attempts > 0 || p.addressed):
		return results.Degraded
	}
	return results.OK
}

func (p *play) bypassed() error {
	text := "the client sent nothing through the base that it was given, so it may be using a real socket; " +
		"make base the Transport of its innermost http.Client"
	if p.lastErr != nil {
		return fmt.Errorf("%s. Its last call failed with: %w", text, p.lastErr)
	}
	return errors.New(text)
}

// observe notes the provider's side of an attempt.
func (p *play) observe(o server.Observation) {
	if o.Call != 0 {
		p.trial.Observe(o)
	} else if p.trial.Now() < p.scenario.Duration {
		p.trial.Record(func(r *recorder.Recorder) { r.Work(tally.WorkOf(&o.Report)) })
	}
}
