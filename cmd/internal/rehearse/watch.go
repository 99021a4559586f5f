package rehearse

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios/live"
)

// Status is how a trial stands, for a live view.
type Status struct {
	// Name is the app's or the strategy's. Trial counts from 1 up to Trials.
	Name          string
	Trial, Trials int
	// Waiting says what for, until the trial starts.
	Waiting      string
	At, Duration time.Duration
	// Total holds the counts so far, and Seconds those of each whole second.
	Total   Second
	Seconds []Second
	// On names the faults and bursts that are on.
	On []string
}

// Second holds the counts of a stretch of a trial.
type Second struct {
	Calls, Attempts, Throttled int64

	// A call is decided when it ends or when its deadline passes, so that an app
	// which hangs does not look healthy.
	decided, ok, degraded int64
	latency               results.Histogram
}

// Success returns the share of the calls decided that had a real answer in time,
// and false if none was decided.
func (s *Second) Success() (float64, bool) { return share(s.ok, s.decided) }

// watch follows one trial second by second. It is safe for concurrent use.
type watch struct {
	plan  *Plan
	trial *live.Trial
	// wire returns the attempts and the 429s so far.
	wire func() (attempts, throttled int64)

	mu      sync.Mutex
	pending []*sighting // roughly in order of their deadlines
	total   Second
	latency results.Histogram // of this second
}

// sighting is one counted call.
type sighting struct {
	due     time.Duration
	decided bool
}

func (p *Plan) waiting(t *turn, what string) {
	if p.options.Watch != nil {
		status := p.status(t)
		status.Waiting = what
		p.options.Watch(status)
	}
}

func (p *Plan) status(t *turn) Status {
	return Status{Name: p.label(t), Trial: t.serial + 1, Trials: len(p.entrants) * len(p.options.Seeds), Duration: p.scenario.Duration}
}

// begin returns nil for a call that is not counted.
func (w *watch) begin(c *live.Call) *sighting {
	if c.Number == 0 {
		return nil
	}
	s := &sighting{due: c.At}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.total.Calls++
	w.pending = append(w.pending, s)
	return s
}

func (w *watch) end(s *sighting, now time.Duration, outcome results.Outcome) {
	if s == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	took := now - s.due
	if outcome == results.OK {
		w.latency.Record(took)
	}
	if s.decided {
		return
	}
	s.decided = true
	w.total.decided++
	if outcome == results.OK && took <= w.plan.scenario.Deadline {
		w.total.ok++
	} else if outcome == results.Degraded {
		w.total.degraded++
	}
}

// read returns the totals and, if a second has ended, its latencies.
func (w *watch) read(now time.Duration, whole bool) Second {
	attempts, throttled := w.wire()
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.pending) > 0 && (w.pending[0].decided || w.pending[0].due+w.plan.scenario.Deadline < now) {
		if s := w.pending[0]; !s.decided {
			s.decided = true
			w.total.decided++
		}
		w.pending = w.pending[1:]
	}
	total := w.total
	if total.Attempts, total.Throttled = attempts, throttled; whole {
		total.latency, w.latency = w.latency, results.Histogram{}
	}
	return total
}

func (s Second) since(earlier *Second) Second {
	return Second{
		s.Calls - earlier.Calls, s.Attempts - earlier.Attempts, s.Throttled - earlier.Throttled,
		s.decided - earlier.decided, s.ok - earlier.ok, s.degraded - earlier.degraded, s.latency,
	}
}

// follow reports on the trial and stops it at a breach, until ctx ends.
func (w *watch) follow(ctx context.Context, t *turn, stop context.CancelCauseFunc) {
	const ticks, history = 4, 600 // a second; seconds
	options, status, windows := &w.plan.options, w.plan.status(t), w.plan.windows()
	held := make([]time.Duration, len(options.AbortIf))
	var before Second
	for tick := 1; sleep(ctx, time.Duration(tick)*time.Second/ticks-w.trial.Now()); tick++ {
		status.At = w.trial.Now()
		if status.Total = w.read(status.At, tick%ticks == 0); tick%ticks == 0 {
			second := status.Total.since(&before)
			for i, breach := range options.AbortIf {
				// Once arrivals have ended, only the slowest calls are left to judge by.
				if held[i] = breach.extend(held[i], &second); held[i] >= breach.lasts && time.Duration(tick/ticks)*time.Second <= status.Duration {
					stop(stopped{fmt.Errorf("aborted at %s, after %s", moment(status.At), breach)})
				}
			}
			before, second.latency = status.Total, results.Histogram{}
			status.Seconds = append(status.Seconds[max(len(status.Seconds)-history, 0):], second)
		}
		if options.Watch != nil {
			status.On = labelsAt(windows, status.At)
			options.Watch(status)
		}
	}
}

// windows returns the bursts and the faults, even those that are on throughout.
func (p *Plan) windows() (all []results.Window) {
	for _, w := range p.run.Scenario.Windows {
		if w.Kind == results.Burst {
			all = append(all, w)
		}
	}
	for _, w := range p.scenario.Provider.Windows(p.scenario.Horizon()) {
		all = append(all, results.Window{Kind: string(w.Kind), Label: w.Label, From: w.From, To: w.To})
	}
	slices.SortStableFunc(all, func(a, b results.Window) int { return cmp.Compare(a.From, b.From) })
	return all
}

func labelsAt(windows []results.Window, at time.Duration) (labels []string) {
	for _, w := range windows {
		if w.From <= at && at < w.To {
			labels = append(labels, w.Label)
		}
	}
	return labels
}

// attack sends a trial's calls, and follows them meanwhile.
func (w *watch) attack(ctx context.Context, t *turn, stop context.CancelCauseFunc, attack live.Attack) {
	following, done := context.WithCancel(ctx)
	var follower sync.WaitGroup
	follower.Go(func() { w.follow(following, t, stop) })
	attack.Name, attack.Results = t.name, w.plan.options.Results
	w.trial.Attack(ctx, attack)
	done()
	follower.Wait()
}
