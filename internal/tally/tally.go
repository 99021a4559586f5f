// Package tally decides what is counted, for every driver that makes the calls.
package tally

import (
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/keyhash"
	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// Tally feeds a Recorder from a client engine and a provider. Traffic after the
// duration is in no metric, bystanders are counted apart, and a trial is over once
// its counted calls are. It is not safe for concurrent use.
type Tally struct {
	// Recorder is there for what only some drivers know, such as lag.
	Recorder *recorder.Recorder
	// bystanders is indexed by tenant, less one.
	bystanders []bystanderCalls
	waiting    int // counted calls of bystanders that have not ended
	// decision is lent to the Recorder, where a local one would be allocated for each event.
	decision results.Decision
}

type bystanderCalls struct {
	name    string
	waiting int
}

// Entry is a call in a Tally, from Begin to Release.
type Entry struct {
	scenarios.Arrival
	record *recorder.Call // nil unless the strategy is judged on this call
}

// New starts the record of one trial of s. The description is s.Record(),
// which trials may share.
func New(s *scenarios.Scenario, description *results.Scenario, options results.Options) *Tally {
	t := &Tally{Recorder: recorder.New(description, options)}
	for i := range s.Traffic {
		if s.Traffic[i].Bystander != nil {
			t.bystanders = append(t.bystanders, bystanderCalls{name: s.Traffic[i].Name})
		}
	}
	return t
}

// Begin notes the call whose Arrival is in e.
func (t *Tally) Begin(e *Entry) {
	e.record = nil
	switch {
	case e.Number != 0:
		e.record = t.Recorder.Begin(e.Number, e.At, e.Write)
	case e.Counted:
		t.bystanders[e.Tenant-1].waiting++
		t.waiting++
	}
}

// Send notes an attempt, with the number that stands for its idempotency key.
func (t *Tally) Send(e *Entry, now time.Duration, key uint64) results.Sent {
	if e.record == nil {
		return results.Sent{}
	}
	return t.Recorder.Send(e.record, now, key)
}

// Receive notes how an attempt ended for the client.
func (t *Tally) Receive(e *Entry, sent results.Sent, now time.Duration, answer results.Answer) {
	if e.record != nil {
		t.Recorder.Receive(e.record, sent, now, answer)
	}
}

// Work notes the provider's side of an attempt of a call that has a Number.
// That can outlast the call: e is then nil.
func (t *Tally) Work(e *Entry, attempt int, report *fakeprovider.Report) {
	t.Recorder.Work(WorkOf(report))
	if report.Committed && e != nil && e.record != nil {
		t.Recorder.Commit(e.record, attempt)
	}
}

// Event notes what a layer decided.
func (t *Tally) Event(e *Entry, event *client.Event) {
	if e.Tenant == 0 {
		t.decision = results.Decision{
			At: event.At, Kind: results.DecisionKind(event.Kind.String()), Layer: event.Layer, Reason: event.Reason,
			Depth: event.Depth, Wait: event.Wait, Hint: event.Hint, Jitter: event.Jitter,
		}
		t.Recorder.Decide(e.record, event.Instance, &t.decision)
	}
}

// End gives a call its outcome.
func (t *Tally) End(e *Entry, now time.Duration, outcome results.Outcome) {
	switch {
	case e.record != nil:
		t.Recorder.End(e.record, now, outcome)
	case e.Counted:
		b := &t.bystanders[e.Tenant-1]
		b.waiting--
		t.waiting--
		t.Recorder.Bystander(b.name, now-e.At, outcome)
	}
}

// Release says that a call that has ended will have no more attempts.
func (t *Tally) Release(e *Entry) {
	if e.record != nil {
		t.Recorder.Release(e.record)
		e.record = nil
	}
}

// Settled reports whether no counted call is in progress. Once the last has
// arrived too, the trial is over.
func (t *Tally) Settled() bool { return t.Recorder.Open()+t.waiting == 0 }

// Finish ends the calls in progress as unfinished, and returns the record.
func (t *Tally) Finish(now time.Duration) *results.Strategy {
	for _, b := range t.bystanders {
		for range b.waiting {
			t.Recorder.Bystander(b.name, 0, results.Unfinished)
		}
	}
	return t.Recorder.Finish(now)
}

// WorkOf returns the provider's report of an attempt as a run records it.
func WorkOf(r *fakeprovider.Report) recorder.Work {
	return recorder.Work{Service: r.Service, Wasted: r.Wasted, Committed: r.Committed, Duplicate: r.Duplicate}
}

// OutcomeOf returns the outcome of a call that ended with r.
func OutcomeOf(r *client.Reply) results.Outcome {
	switch {
	case r.Degraded:
		return results.Degraded
	case r.OK():
		return results.OK
	case r.Failure == client.Rejected:
		return results.Rejected
	case r.Failure == client.Aborted:
		return results.Unfinished
	}
	return results.Failed
}

// AnswerOf returns an attempt's reply as a run records it.
func AnswerOf(r *client.Reply) results.Answer {
	answer := results.Answer{Status: r.Status, RetryAfter: r.RetryAfter, Hinted: r.Hint != client.NoHint || r.RetryAfter > 0}
	switch r.Failure {
	case client.TimedOut:
		answer.Failure = results.TimedOut
	case client.ConnectFailed, client.Permanent:
		answer.Failure = results.Refused
	case client.Broken:
		answer.Failure = results.Broken
	case client.Aborted, client.Rejected:
		answer.Failure = results.Cancelled
	}
	return answer
}

// NewStrategy returns the record of a stack, with no trials yet.
func NewStrategy(stack client.Strategy) *results.Strategy {
	values := settings.Flatten(&stack)
	delete(values, "name")
	keyhash.HideSettings(values)
	return &results.Strategy{Name: stack.Name, About: stack.Describe(), Settings: values}
}
