package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/herdlab/herdlab/cmd/internal/remote"
	"github.com/herdlab/herdlab/cmd/internal/requests"
	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/observer"
	"github.com/herdlab/herdlab/internal/realtime"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

const (
	// pollEvery is how often first calls look for their attempts.
	pollEvery = 20 * time.Millisecond
	// An app that reaches the provider gets coldRounds to answer, as a cold one may time out.
	coldRounds = 3
	skipAdvice = "give --skip-safety-check"
)

// firstCalls shows, before time zero, that an app takes its calls and that they lead
// to the fake provider.
type firstCalls struct {
	rehearsal *rehearsal
	trial     *remote.Trial
	provider  *providerView
	client    *http.Client
	kindOf    []int // of each call so far
	found     wiring
}

// providerView reads the attempts that have reached a provider, each once.
type providerView struct {
	url  string // for messages
	read func(ctx context.Context, first int) (attemptPage, error)
	next int
}

func (v *providerView) newAttempts(ctx context.Context) (attemptPage, error) {
	page, err := v.read(ctx, v.next)
	if err == nil {
		v.next = page.Next
	}
	return page, err
}

// wiring is what is known of how an app's calls lead to the provider.
type wiring struct {
	// By kind of request: it has brought an attempt, and one that had its mark.
	reached, marked [requests.MaxKinds]bool
	// background says that an attempt came only after its call's answer.
	background bool
	// ownSteps are those that the app requests with no call, as a health check does.
	ownSteps map[uint64]bool
}

// round is the result of one call of each kind.
type round struct {
	wiring
	// steps are those of the attempts with no mark, and firstAttempt is when they began.
	steps        map[uint64]bool
	firstAttempt time.Time
	// repeat says that the round before brought attempts with no mark.
	repeat bool
	// answered says that some call got a real answer.
	answered bool
	// failures holds why calls failed, by kind.
	failures map[int]string
}

func (r *round) anyMarked() bool  { return slices.Contains(r.marked[:], true) }
func (r *round) anyAttempt() bool { return r.anyMarked() || len(r.steps) > 0 }

// sendFirstCalls returns an error unless the trial's traffic is safe to send.
func (r *rehearsal) sendFirstCalls(ctx context.Context, t *remote.Trial, provider *providerView) (wiring, error) {
	pool := t.NewPool()
	defer pool.Close()
	f := &firstCalls{rehearsal: r, trial: t, provider: provider}
	f.client = &http.Client{Transport: pool, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if err := f.prove(ctx); err != nil {
		return wiring{}, err
	}
	if t.Requests.Capped() { // so that no second holds both first calls and the scenario's
		realtime.Sleep(ctx, time.Second)
	}
	return f.found, nil
}

func (f *firstCalls) prove(ctx context.Context) error {
	r, t := f.rehearsal, f.trial
	// An earlier trial may have left a breaker open in an app that keeps running.
	recoverBy := time.Now()
	if t.Serial > 0 && len(r.Apps[t.Row].Command) == 0 {
		recoverBy = recoverBy.Add(r.ReadyWithin)
	}
	for rounds := 1; ; rounds++ {
		t.Waiting("checking that it calls " + f.provider.url)
		result, err := f.sendRound(ctx)
		refused := len(result.failures) == len(t.Requests.Kinds)
		if err == nil && !refused && result.anyAttempt() && !result.anyMarked() {
			result, err = f.confirm(ctx, result)
		}
		switch {
		case err != nil:
			return err
		case result.anyAttempt() && !refused:
			f.found = result.wiring
			return nil
		case result.anyAttempt() && rounds < coldRounds:
		// A real answer from an app that has never reached the provider may be the real one's.
		case time.Now().Before(recoverBy) && (t.Round > 0 || !result.answered):
		default:
			return f.explain(result, refused)
		}
		realtime.Sleep(ctx, time.Second)
	}
}

// confirm tells attempts with no mark from those that the app makes by itself. They
// must follow a second round too, and then stay away for as long while no call is sent.
func (f *firstCalls) confirm(ctx context.Context, first *round) (*round, error) {
	second, err := f.sendRound(ctx)
	second.repeat = true
	if err != nil || !second.anyAttempt() {
		return second, err
	}
	realtime.Sleep(ctx, time.Since(first.firstAttempt))
	idle := &round{steps: map[uint64]bool{}}
	if _, err := f.collect(ctx, idle, -1); err != nil {
		return nil, err
	}
	second.ownSteps = idle.steps
	maps.DeleteFunc(second.steps, func(step uint64, _ bool) bool { return idle.steps[step] })
	if len(idle.steps) > 0 { // it may be these that came during a call, so keep what both rounds saw
		for kind := range second.reached {
			second.reached[kind] = second.reached[kind] && first.reached[kind]
		}
	}
	return second, nil
}

// sendRound sends one call of each kind in turn, and waits for their attempts.
func (f *firstCalls) sendRound(ctx context.Context) (*round, error) {
	kinds, deadline := f.trial.Requests.Kinds, f.rehearsal.scenario.Deadline
	r := &round{steps: map[uint64]bool{}, failures: map[int]string{}}
	if _, err := f.provider.newAttempts(ctx); err != nil { // such as a check at start-up
		return r, err
	}
	warmBy := time.Now().Add(f.rehearsal.ReadyWithin)
	for kind := range kinds {
		if err := f.send(ctx, r, kind, warmBy); err != nil {
			return r, err
		}
	}
	awaited := func(t *requests.Template) bool { return !r.reached[t.Kind] && r.failures[t.Kind] == "" }
	cause := -1
	if len(kinds) == 1 {
		cause = 0
	}
	for last, end := time.Now(), time.Now().Add(deadline); time.Now().Before(end); {
		waiting := slices.ContainsFunc(kinds, awaited)
		// The last attempts are not worth missing --start-at for.
		hurried := f.trial.Serial == 0 && !f.rehearsal.Start.IsZero() && time.Until(f.rehearsal.Start) < 2*time.Second
		if (!waiting || hurried && r.anyAttempt()) && time.Since(last) >= quietFor {
			break
		}
		realtime.Sleep(ctx, pollEvery)
		came, err := f.collect(ctx, r, cause)
		if err != nil {
			return r, err
		}
		if came {
			last = time.Now()
			r.background = r.background || waiting
		}
	}
	return r, nil
}

// send makes one call. It waits for the answer until the deadline or, for an app that
// may be slow to warm up and has yet to reach the provider, until warmBy.
func (f *firstCalls) send(ctx context.Context, r *round, kind int, warmBy time.Time) error {
	t := f.trial
	if t.Requests.Capped() {
		realtime.Sleep(ctx, time.Duration(float64(time.Second)/cmp.Or(f.rehearsal.Rules.MaxRate, guard.DefaultMaxRate)))
	}
	id, uuid, email, traceparent := t.Marks.First(t.Serial, len(f.kindOf))
	f.kindOf = append(f.kindOf, kind)
	target := requests.Request{Header: http.Header{observer.TraceHeader: {traceparent}}}
	t.Requests.Kinds[kind].Fill(&target, func() (string, string, string) { return id, uuid, email })
	req, err := target.Request()
	if err != nil {
		return errors.New(guard.Error(err))
	}
	calling, hangUp := context.WithCancel(ctx)
	defer hangUp()
	type reply struct {
		resp    *http.Response
		outcome results.Outcome
		err     error
	}
	replies := make(chan reply, 1)
	go func() {
		resp, outcome, err := f.rehearsal.Answers.exchange(f.client.Do, req.WithContext(calling))
		replies <- reply{resp, outcome, err}
	}()
	for due := time.Now().Add(f.rehearsal.scenario.Deadline); time.Now().Before(due) || !r.anyAttempt() && time.Now().Before(warmBy); {
		var got *reply
		select {
		case received := <-replies:
			got = &received
		case <-time.After(pollEvery):
		}
		if _, err := f.collect(ctx, r, kind); err != nil {
			return err
		}
		if got == nil {
			continue
		}
		if op, ok := errors.AsType[*net.OpError](got.err); ok && op.Op == "dial" {
			return fmt.Errorf("cannot connect to %s: %s", req.URL.Host, guard.Error(got.err))
		}
		r.answered = r.answered || got.outcome == results.OK
		if got.outcome == results.Failed || got.outcome == results.Rejected {
			r.failures[kind] = failureCause(got.resp, got.err)
		}
		break
	}
	return nil
}

// collect adds the latest attempts to a round, and reports whether there were any. Those
// with no mark are put down to the kind cause, unless that is negative.
func (f *firstCalls) collect(ctx context.Context, r *round, cause int) (came bool, err error) {
	page, err := f.provider.newAttempts(ctx)
	for _, a := range page.Attempts {
		kind := cause
		if index, first := a.Mark.FirstCall(); first && index < len(f.kindOf) {
			kind = f.kindOf[index]
			r.marked[kind] = true
		} else {
			r.steps[a.Step] = true
			r.firstAttempt = cmp.Or(r.firstAttempt, time.Now())
		}
		if kind >= 0 {
			r.reached[kind] = true
		}
		came = true
	}
	return came, cmp.Or(ctx.Err(), err)
}

// explain says why the traffic was not sent, and what to check.
func (f *firstCalls) explain(r *round, refused bool) error {
	causes := slices.Compact(slices.Sorted(maps.Values(r.failures)))
	what := fmt.Sprintf("no first call brought an attempt to the fake provider within %s", render.Duration(f.rehearsal.scenario.Deadline))
	advice := "The app may be calling its real provider: point it at " + f.provider.url + ", on a path that the scenario's api block answers"
	switch {
	case refused && r.anyAttempt():
		what = "the app failed every first call with " + render.Join(causes) + ", though it reached the fake provider with no fault on"
		advice = "Check that the scenario's api block answers as the app expects, and what --ok counts as an answer"
	case refused:
		what = "the front door refused every first call with " + render.Join(causes) + ", and no attempt reached the fake provider"
		advice = "Check the URL, the method, the credentials and the body, and that the app's provider is " + f.provider.url
	case len(r.ownSteps) > 0:
		what = "the app calls the fake provider by itself, and no attempt could be put down to a first call"
		advice = "If calls do reach it, put {id} or {email} where the app passes it on, or have it propagate traceparent"
	case r.repeat:
		what = "an attempt followed the first calls, but none when they were repeated"
	}
	if f.trial.Serial > 0 && len(f.rehearsal.Apps[f.trial.Row].Command) == 0 {
		advice += ". If the trial before left a breaker open, raise --rest"
	}
	return fmt.Errorf("%s, so the scenario's traffic was not sent. %s. If a cache explains this, or you want only the load, %s", what, advice, skipAdvice)
}
