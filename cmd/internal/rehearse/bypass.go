package rehearse

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/herdlab/herdlab/cmd/internal/marks"
	"github.com/herdlab/herdlab/cmd/internal/monitor"
	"github.com/herdlab/herdlab/cmd/internal/remote"
	"github.com/herdlab/herdlab/cmd/internal/requests"
	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/realtime"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/scenarios/live"
)

// A kind of request bypasses the provider once bypassCalls or more, over bypassFor, have
// succeeded since its last attempt.
const (
	bypassFor   = 3 * time.Second
	bypassCalls = 5
	watchEvery  = 250 * time.Millisecond
)

// bypassWatch stops a trial whose calls go on succeeding without the provider, as when
// an app fails over to a real one. It is safe for concurrent use.
type bypassWatch struct {
	trial    *remote.Trial
	provider *providerView
	faults   []fakeprovider.Window
	limit    time.Duration

	mu sync.Mutex
	wiring
	unmarked  bool // a call may have made an attempt with no mark
	streaks   [requests.MaxKinds]streak
	ofCall    []kindSet // by the call's number
	ofAddress map[marks.Mark]kindSet
}

// kindSet has a bit for each kind of request.
type kindSet uint32

// streak is the calls of one kind that began after since, and succeeded.
type streak struct {
	since       time.Duration
	calls       int
	first, last time.Duration // when they ended
}

func (r *rehearsal) newBypassWatch(t *remote.Trial, provider *providerView, found wiring) *bypassWatch {
	w := &bypassWatch{trial: t, provider: provider, wiring: found, limit: bypassFor, ofAddress: map[marks.Mark]kindSet{}}
	w.faults = r.scenario.Provider.Windows(r.scenario.Horizon())
	if found.background {
		w.limit += r.scenario.Deadline
	}
	return w
}

// begin notes a counted call that is about to be sent.
func (w *bypassWatch) begin(c *live.Call) {
	kind := kindSet(1) << w.trial.Request(&c.Arrival).Kind
	address := w.trial.Marks.Address(w.trial.Serial, c)
	w.mu.Lock()
	defer w.mu.Unlock()
	for int64(len(w.ofCall)) <= c.Number {
		w.ofCall = append(w.ofCall, 0)
	}
	w.ofCall[c.Number] = kind
	if address != 0 {
		w.ofAddress[address] |= kind
	}
}

// succeeded notes a counted call that got a real answer.
func (w *bypassWatch) succeeded(c *live.Call, now time.Duration) {
	kind := w.trial.Request(&c.Arrival).Kind
	w.mu.Lock()
	defer w.mu.Unlock()
	s := &w.streaks[kind]
	if !w.reached[kind] || c.At < s.since {
		return
	}
	if s.calls == 0 {
		s.first = now
	}
	s.calls++
	s.last = now
}

// follow watches until ctx ends, or returns why the trial must stop.
func (w *bypassWatch) follow(ctx context.Context) error {
	for realtime.Sleep(ctx, watchEvery) {
		// The provider of shards cannot be read while an outage closes its port.
		page, err := w.provider.newAttempts(ctx)
		page.Lost = page.Lost || err != nil
		if err := w.judge(page, w.trial.Live.Now()); err != nil {
			return err
		}
	}
	return nil
}

func (w *bypassWatch) judge(page attemptPage, now time.Duration) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	marked, certain, unmarked := w.kindsOf(page.Attempts)
	w.unmarked = w.unmarked || unmarked
	for kind, template := range w.trial.Requests.Kinds {
		s, bit := &w.streaks[kind], kindSet(1)<<kind
		if certain&bit != 0 {
			w.reached[kind], w.marked[kind] = true, true
		}
		faulty := slices.ContainsFunc(w.faults, func(f fakeprovider.Window) bool { return f.From <= now && s.since < f.To })
		if page.Lost || faulty || marked&bit != 0 || unmarked && !w.marked[kind] {
			*s = streak{since: now}
		}
		if s.calls >= bypassCalls && s.last-s.first >= w.limit {
			return fmt.Errorf("stopped at %s: with no fault on, %s of %s succeeded since %s, and none reached the fake provider. "+
				"The app may have turned to its real one. If these are fallbacks, mark them with --fallback; if a cache explains it, %s",
				monitor.Moment(now), render.Plural(s.calls, "call"), template, monitor.Moment(s.first), skipAdvice)
		}
	}
	return nil
}

// kindsOf returns the kinds that may have made the marked attempts, those that surely
// did, and whether a call may have made an attempt with no mark.
func (w *bypassWatch) kindsOf(attempts []attempt) (marked, certain kindSet, unmarked bool) {
	for _, a := range attempts {
		kinds := w.ofAddress[a.Mark]
		if number := a.Mark.Call(); number > 0 && number < int64(len(w.ofCall)) {
			kinds = w.ofCall[number]
		}
		marked |= kinds
		if kinds&(kinds-1) == 0 { // calls of several kinds may share an address
			certain |= kinds
		}
		unmarked = unmarked || a.Mark == 0 && !w.ownSteps[a.Step]
	}
	return marked, certain, unmarked
}

// neverReached returns the kinds of request that brought no attempt, where marks tell.
func (w *bypassWatch) neverReached() []*requests.Template {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Contains(w.marked[:], true) || w.unmarked {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(w.trial.Requests.Kinds), func(t *requests.Template) bool { return w.reached[t.Kind] })
}
