package rehearse

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/herdlab/herdlab/cmd/internal/monitor"
	"github.com/herdlab/herdlab/cmd/internal/remote"
	"github.com/herdlab/herdlab/cmd/internal/requests"
	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/internal/observer"
	"github.com/herdlab/herdlab/internal/realtime"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/service"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/live"
)

// A trial ends once the provider has had no counted attempt for quietFor.
const quietFor = 250 * time.Millisecond

// servedTrial is a trial in which this process is also the app's provider. The
// provider's observer keeps the record.
type servedTrial struct {
	*remote.Trial
	rehearsal *rehearsal
	provider  *service.Provider
	url       string // the provider's
	caller    *appCaller
	closing   atomic.Int64 // attempts of uncounted calls
	attempts  attemptLog
	watch     *bypassWatch // nil if the safety check is skipped

	mu        sync.Mutex
	addresses observer.Addresses
	// background says that a first call was answered before its attempt came.
	background bool
	// lastFailure is when the latest counted call with no real answer ended, or 0.
	lastFailure time.Duration
}

// playServed serves as an app's provider from before it starts until after it stops.
func (r *rehearsal) playServed(ctx context.Context, t *remote.Trial) (err error) {
	s := &servedTrial{Trial: t, rehearsal: r}
	s.provider, err = service.New(r.scenario, service.Options{Seed: t.Seed, Start: realtime.NotYet(), CallOf: s.callOf})
	if err != nil {
		return err
	}
	if err = s.listen(); err == nil {
		err = s.runApp(ctx)
	}
	served := s.provider.Close()
	if t.Record == nil {
		return err
	}
	served.Strategy.Trials[0].Bystanders = t.Record.Trials[0].Bystanders // which the observer ignores
	t.Record = served.Strategy
	t.Problems = append(t.Problems, served.Invalid...)
	t.Notes = slices.Concat(served.Notes, s.explain())
	return err
}

func (s *servedTrial) listen() error {
	r := s.rehearsal
	if r.attach != nil {
		r.attach(s.provider.Transport())
		return nil
	}
	if err := s.provider.Listen(r.Listen); err != nil {
		s.Problems = append(s.Problems, err.Error())
		return err
	}
	r.Listen = s.provider.Addr() // later trials use the same port
	s.url = s.provider.URL()
	if s.Serial == 0 && r.Serving != nil {
		r.Serving(s.provider.URL(), s.provider.CertFile())
	}
	return nil
}

// runApp has the app up while the trial's calls are sent.
func (s *servedTrial) runApp(ctx context.Context) error {
	app, err := s.rehearsal.startApp(ctx, s.Trial, s.provider)
	if err != nil {
		return s.NotReady(err, "")
	}
	if err := s.prepare(ctx); err != nil {
		output, death := app.stop()
		if death != nil {
			err = fmt.Errorf("%w before it was ready", death)
		}
		return s.NotReady(err, output)
	}
	err = s.attack(ctx)
	at := s.Live.Now()
	output, death := app.stop()
	if death == nil || err != nil {
		return err
	}
	s.Problems = slices.DeleteFunc(s.Problems, func(problem string) bool { return problem == errExited.Error() })
	s.Problems = slices.Insert(s.Problems, 0, fmt.Sprintf("%v at %s; the figures end there", death, monitor.Moment(at)))
	if output == "" {
		return nil
	}
	return fmt.Errorf("%s: %w%s", s.Name, death, output)
}

// prepare waits for the app, checks that it is safe to load, and fixes time zero.
func (s *servedTrial) prepare(ctx context.Context) error {
	r := s.rehearsal
	if err := r.awaitReady(ctx, s.Trial); err != nil {
		return err
	}
	if !r.SkipSafetyCheck {
		view := &providerView{url: s.url, read: func(_ context.Context, first int) (attemptPage, error) { return s.attempts.since(first), nil }}
		found, err := r.sendFirstCalls(ctx, s.Trial, view)
		if err != nil {
			return err
		}
		s.watch, s.background = r.newBypassWatch(s.Trial, view, found), found.background
		// Their attempts must hold no worker at time zero.
		for end := time.Now().Add(r.scenario.Deadline); s.provider.Server.Counts().Pending > 0 && time.Now().Before(end); {
			if !realtime.Sleep(ctx, pollEvery) {
				return ctx.Err()
			}
		}
	}
	return s.Begin(ctx, results.Observed{Calls: true}, s.wanted)
}

// wanted lets closing traffic go to the app only if its attempts can be told from
// the counted ones.
func (s *servedTrial) wanted(a *scenarios.Arrival) bool {
	return a.Counted || a.Tenant != 0 || s.provider.Observer.Joining()
}

// attack sends the trial's calls. Bystanders are other customers of the provider, and
// go to it directly.
func (s *servedTrial) attack(ctx context.Context) error {
	s.provider.SetStart(s.Start)
	bystanders, err := s.Live.Clients(s.rehearsal.scenario.Stacks()[0], s.provider.Transport(), true)
	if err != nil {
		return err
	}
	direct := live.ProviderTarget("http://provider.test")
	s.caller = s.rehearsal.newCaller(s.Trial)
	s.caller.ended, s.caller.watch = s.end, s.watch
	if s.watch != nil {
		defer s.caller.during(ctx, s.watch.follow)()
	}
	s.Attack(ctx, live.Attack{
		Target: func(c *live.Call, target *requests.Request) {
			if c.Tenant != 0 {
				direct(c, target)
			} else {
				s.caller.target(c, target)
			}
		},
		Send: func(c *live.Call, req *http.Request) (*http.Response, error) {
			if c.Tenant != 0 {
				return bystanders.Send(c, req)
			}
			s.begin(c)
			return s.caller.send(c, req)
		},
		Stop: func() {
			s.caller.hangUp()
			bystanders.Close()
		},
	}, s.provider.Observer.Counts)
	s.awaitLateAttempts(ctx)
	s.caller.finish(ctx)
	return nil
}

// begin tells the observer of a call that is about to be sent.
func (s *servedTrial) begin(c *live.Call) {
	if c.Number != 0 {
		s.provider.Observer.Begin(c.Number, c.At, s.Live.Now()-c.At)
	}
	if address := s.Marks.Address(s.Serial, c); address != 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.addresses.Begin(uint64(address), numberOf(c))
	}
}

func (s *servedTrial) end(c *live.Call, now time.Duration, outcome results.Outcome) {
	if c.Number != 0 {
		s.provider.Observer.End(c.Number, now, outcome)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.Number != 0 && outcome != results.OK {
		s.lastFailure = now
	}
	if address := s.Marks.Address(s.Serial, c); address != 0 {
		s.addresses.End(uint64(address), numberOf(c))
	}
}

// numberOf returns a call's number, or a negative one of its own if it is not counted.
func numberOf(c *live.Call) int64 {
	if c.Number == 0 {
		return -int64(c.ID)
	}
	return c.Number
}

// callOf gives the observer the number of the call whose mark an attempt carries.
func (s *servedTrial) callOf(r *http.Request, body []byte) int64 {
	mark := s.Marks.Find(r, body)
	switch {
	case mark == 0 && r.Header[server.AttemptHeader] != nil: // a bystander's
		return observer.Ignore
	case mark != 0 && !mark.OfTrial(s.Serial): // an earlier trial's, still retrying
		return observer.Ignore
	}
	s.attempts.add(r, body, mark)
	if _, first := mark.FirstCall(); first {
		return observer.Ignore
	} else if mark == 0 {
		return 0
	}
	number := mark.Call()
	if mark.IsAddress() {
		s.mu.Lock()
		number = s.addresses.CallOf(uint64(mark))
		s.mu.Unlock()
	}
	if number <= 0 {
		s.closing.Add(1)
		return observer.Ignore
	}
	return number
}

// awaitLateAttempts waits for the attempts that an app makes after it has answered: to
// the horizon for an app that has already made one, for a deadline after a call that
// failed, since the app may be backing off, and then until the provider is quiet.
func (s *servedTrial) awaitLateAttempts(ctx context.Context) {
	watched, scenario := s.provider.Observer, s.rehearsal.scenario
	for s.Live.Now() < scenario.Horizon() {
		before := watched.Counts().Attempts
		if !realtime.Sleep(ctx, quietFor) {
			return
		}
		backingOff := s.lastFailure > 0 && s.Live.Now() < s.lastFailure+scenario.Deadline
		if watched.Counts().Attempts == before && !backingOff && !s.background && !watched.Background() {
			return
		}
	}
}

// explain says what a reader would otherwise get wrong about the trial's figures.
func (s *servedTrial) explain() (notes []string) {
	note := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	counts := &s.Record.Trials[0].Counts
	switch {
	case counts.Attempts == 0 && counts.Calls > 0 && s.watch != nil:
		note("Only the first calls, before time zero, reached the provider.")
	case counts.Attempts == 0 && counts.Calls > 0:
		note("The app never called the provider, so it met none of the scenario's limits and faults. Point it at the provider's URL.")
	case !s.Record.Sees.Joined:
		note("To join attempts to calls, put {id} or {email} where the app passes it on to the provider, or have it propagate traceparent.")
	}
	answered := counts.Outcomes[results.OK] + counts.Outcomes[results.Late]
	served := counts.Attempts - counts.Throttled - counts.Failures
	if counts.Attempts > 0 && !s.background && (answered-served)*100 > answered {
		note("The app gave %s, and the provider only %s. Unless the rest came from a cache or a batch, mark them with --fallback.",
			render.Plural(answered, "real answer"), render.Count(served))
	}
	if s.watch != nil {
		for _, kind := range s.watch.neverReached() {
			note("No call of %s reached the fake provider. If it should, check that it does not go to the real one.", kind)
		}
	}
	notes = append(notes, s.caller.explainFailures()...)
	if closing := s.closing.Load(); closing > 0 {
		note("The uncounted calls that kept up the load at the end made %s, which the app's own count will include.", render.Plural(closing, "more attempt"))
	}
	return notes
}
