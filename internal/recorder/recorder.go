package recorder

import (
	"net/http"
	"slices"
	"time"

	"github.com/herdlab/herdlab/results"
)

// Recorder makes the record of one trial, in memory that grows with the calls
// in progress and not with the length of the run.
//
// A driver calls Begin, then Send and Receive for each attempt, then End, and
// Release once nothing more can happen to the call. A driver that cannot tell
// which call an attempt belongs to passes a nil call to Send, Receive and Work.
// Uncounted traffic is simply not reported. A Recorder is not safe for
// concurrent use.
type Recorder struct {
	scenario *results.Scenario
	options  results.Options
	trial    results.Trial
	timeline results.Timeline
	closeUp  closeUp
	lag      results.Histogram
	samples  samples
	layers   layerState

	detectors detectors
	detail    *detailer // nil but in a live shard

	attempts, retries slidingCount
	lastSent          time.Duration

	open []*Call // begun and not released
	free []*Call
}

// Call is a Recorder's note of one call, valid from Begin to Release.
type Call struct {
	trace results.Trace
	slot  int // in Recorder.open
	ended bool
	// notBefore is the latest time that a Retry-After has asked for.
	notBefore time.Duration
	room      [2]results.Attempt // for trace.Attempts, until it needs more
}

// New returns a recorder for one trial of s.
func New(s *results.Scenario, options results.Options) *Recorder {
	r := &Recorder{scenario: s, options: options, trial: results.Trial{Seed: options.Seed}, timeline: newTimeline(s)}
	r.detectors.closing = newClosing(s)
	r.closeUp = newCloseUp(s, r.timeline.Step)
	if options.Shard {
		r.detail = newDetailer(s)
	}
	return r
}

// Counts returns the figures so far, for a view of progress.
func (r *Recorder) Counts() results.Counts { return r.trial.Counts }

// Open returns how many calls have begun and not been released.
func (r *Recorder) Open() int { return len(r.open) }

// Begin notes a call, timed from when it was due and not from when it started.
func (r *Recorder) Begin(number int64, due time.Duration, write bool) *Call {
	var c *Call
	if n := len(r.free); n > 0 {
		c, r.free = r.free[n-1], r.free[:n-1]
	} else {
		c = new(Call)
		c.trace.Attempts = c.room[:]
	}
	// Field by field, here and in Send: a literal would be built and then copied.
	c.slot, c.ended, c.notBefore = len(r.open), false, 0
	t := &c.trace
	t.Number, t.Seed, t.Write, t.Arrived = number, r.trial.Seed, write, due
	t.Ended, t.Outcome, t.Sent, t.Attempts, t.Decisions = 0, 0, 0, t.Attempts[:0], t.Decisions[:0]
	r.open = append(r.open, c)
	r.trial.Calls++
	return c
}

// Lag notes how long after it was due a live driver started a call.
func (r *Recorder) Lag(lag time.Duration) { r.lag.Record(lag) }

// Send notes an attempt. Key stands for its idempotency key, or is 0. Attempts
// must be reported in time order; one that is not counts as simultaneous with
// the latest.
func (r *Recorder) Send(c *Call, now time.Duration, key uint64) results.Sent {
	r.lastSent = max(r.lastSent, now)
	t := &r.timeline
	i := t.Index(r.lastSent)
	r.trial.Attempts++
	if r.detail != nil {
		r.detail.sent(now, c != nil && c.trace.Sent > 0)
	}
	r.detectors.flood.sent(now)
	t.Peak[i] = max(t.Peak[i], r.attempts.add(r.lastSent))
	if c == nil || c.trace.Sent == 0 {
		r.detectors.swells.sent(r.lastSent, 1, 0, 0)
	}
	if c == nil {
		t.First[i]++
		return results.Sent{Number: 1, At: now}
	}
	c.trace.Sent++
	early := now < c.notBefore
	if c.trace.Sent <= maxTraced {
		c.trace.Attempts = append(c.trace.Attempts, results.Attempt{})
		a := &c.trace.Attempts[c.trace.Sent-1]
		a.Sent, a.Key, a.Early = now, key, early
	}
	if c.trace.Sent == 1 {
		t.First[i]++
		return results.Sent{Number: 1, At: now}
	}
	r.trial.Retries++
	t.Retries[i]++
	recent := r.retries.add(r.lastSent)
	t.RetryPeak[i] = max(t.RetryPeak[i], recent)
	r.detectors.crest.see(c, recent)
	r.detectors.swells.sent(r.lastSent, 0, 1, recent)
	if c.trace.Sent == 2 {
		r.trial.CallsRetried++
	}
	if early {
		r.trial.EarlyRetries++
		t.Early[i]++
	}
	return results.Sent{Number: c.trace.Sent, At: now}
}

// Receive notes how an attempt ended for the client.
func (r *Recorder) Receive(c *Call, sent results.Sent, now time.Duration, answer results.Answer) {
	ok := answer.OK()
	if r.detail != nil && answer.Status != 0 {
		r.detail.answered++
	}
	r.detectors.flood.answered(c, sent, ok, &r.options)
	switch {
	case ok, answer.Failure == results.Cancelled:
	case answer.Status == http.StatusTooManyRequests:
		i := r.timeline.Index(sent.At)
		r.timeline.Throttled[i]++
		r.trial.Throttled++
		if answer.Hinted {
			r.trial.Hinted++
		}
	default:
		i := r.timeline.Index(sent.At)
		r.timeline.Failures[i]++
		r.trial.Failures++
	}
	if c == nil {
		return
	}
	if answer.Hinted && !ok {
		c.notBefore = max(c.notBefore, now+min(answer.RetryAfter, 1<<62))
	}
	if sent.Number <= maxTraced {
		a := &c.trace.Attempts[sent.Number-1]
		a.Ended, a.Answer = now, answer
	}
}

// Commit marks in the call's trace that an attempt's write took effect.
func (r *Recorder) Commit(c *Call, attempt int) {
	if attempt >= 1 && attempt <= len(c.trace.Attempts) {
		c.trace.Attempts[attempt-1].Committed = true
	}
}

// Work is what the provider did for one attempt.
type Work struct {
	Service time.Duration
	// Wasted says that nobody used the answer.
	Wasted bool
	// Duplicate marks a commit beyond the first for its call.
	Committed, Duplicate bool
}

// Work notes the provider's side of an attempt, which may outlast its call.
func (r *Recorder) Work(w Work) {
	seconds := float64(w.Service) / float64(time.Second)
	r.trial.ServiceSeconds += seconds
	if w.Wasted {
		r.trial.WastedSeconds += seconds
	}
	if w.Committed {
		r.trial.Commits++
	}
	if w.Duplicate {
		r.trial.Duplicates++
	}
}

// judge turns a real answer that came after the deadline into Late.
func (r *Recorder) judge(outcome results.Outcome, took time.Duration) results.Outcome {
	if outcome == results.OK && took > r.scenario.Deadline {
		return results.Late
	}
	return outcome
}

// End gives a call its outcome. Pass OK for any real answer: the Recorder
// applies the deadline.
func (r *Recorder) End(c *Call, now time.Duration, outcome results.Outcome) {
	if c.ended {
		panic("results: a call ended twice")
	}
	took := now - c.trace.Arrived
	outcome = r.judge(outcome, took)
	c.ended, c.trace.Ended, c.trace.Outcome = true, now, outcome
	i := r.timeline.Index(c.trace.Arrived)
	r.timeline.Outcomes[outcome][i]++
	r.closeUp.note(c.trace.Arrived, outcome)
	r.trial.Outcomes[outcome]++
	r.trial.EndingSeconds[outcome] += float64(took) / float64(time.Second)
	if outcome == results.OK || outcome == results.Late {
		r.timeline.Latency[i/results.LatencySteps].Record(took)
		r.trial.LastAnswer = max(r.trial.LastAnswer, now)
	} else if c.trace.Sent == 0 && outcome <= results.Failed && r.options.Sees.Joined {
		r.detectors.flood.refused(c.trace.Arrived)
	}
}

// Release says that a call that has ended will have no more attempts.
func (r *Recorder) Release(c *Call) {
	if !c.ended {
		panic("results: a call was released before it ended")
	}
	i := r.timeline.Index(c.trace.Arrived)
	r.timeline.Spent[i] += int64(c.trace.Sent)
	r.samples.offer(&c.trace, r.options.Keep)
	r.detectors.release(c, r.options.Sees)

	last := r.open[len(r.open)-1]
	r.open[c.slot], last.slot = last, c.slot
	r.open = r.open[:len(r.open)-1]
	r.free = append(r.free, c)
}

// Bystander notes one whole call of another tenant.
func (r *Recorder) Bystander(name string, took time.Duration, outcome results.Outcome) {
	b := bystander(&r.trial.Bystanders, name)
	b.Calls++
	if r.judge(outcome, took) == results.OK {
		b.OK++
	}
}

// Finish ends the calls that are still open as Unfinished, and returns a
// Strategy that holds this one trial. The Recorder must not be used afterwards.
func (r *Recorder) Finish(now time.Duration) *results.Strategy {
	for len(r.open) > 0 {
		c := r.open[len(r.open)-1]
		if !c.ended {
			r.End(c, max(now, c.trace.Arrived), results.Unfinished)
		}
		r.Release(c)
	}
	r.finishLayers(now)
	s := &results.Strategy{Sees: r.options.Sees, Timeline: r.timeline, Samples: r.samples.list()}
	for _, h := range r.timeline.Latency {
		s.Latency.Add(h)
	}
	t := r.trial
	if r.timeline.Len() > 0 {
		t.Peak, t.RetryPeak = slices.Max(r.timeline.Peak), slices.Max(r.timeline.RetryPeak)
	}
	t.P50, t.P95, t.P99 = s.Latency.Quantile(0.5), s.Latency.Quantile(0.95), s.Latency.Quantile(0.99)
	t.Recovery = r.closeUp.recovery(&r.timeline, r.scenario)
	if r.lag.Count() > 0 {
		t.Lag = &results.Lag{P99: r.lag.Quantile(0.99), Max: r.lag.Quantile(1)}
	}
	s.Trials = []results.Trial{t}
	r.finishEvidence(s)
	s.Detail = r.finishDetail()
	return s
}
