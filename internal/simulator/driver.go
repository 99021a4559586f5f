package simulator

import (
	"net/http"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/tally"
	"github.com/herdlab/herdlab/results"
)

// This file joins the client engines to the provider: trial is their
// client.Driver, and the provider's callbacks.

type call struct {
	client.Call
	entry tally.Entry
}

// attempt lives from Send until the provider is done, which can be long after
// the client has dropped it and its call has been reused.
type attempt struct {
	fakeprovider.Attempt
	waiting *client.Attempt
	call    *call
	sent    results.Sent
	workDue bool // the provider's work is to be recorded, and has not been
}

func (t *trial) submit() {
	c := t.freeCalls.get()
	c.entry.Arrival = t.arrivals.Pop()
	arrival := &c.entry.Arrival
	tenant := &t.tenants[arrival.Tenant]
	c.Luck, c.Write = arrival.Luck, arrival.Write
	c.Instance, c.Share = tenant.Instance(arrival), tenant.ShareKey(arrival)
	c.Data = c
	t.calls++
	t.tally.Begin(&c.entry)
	tenant.engine.Submit(t.now, &c.Call)
}

func (t *trial) Send(sent *client.Attempt) {
	c := sent.Call.Data.(*call)
	a := t.freeAttempts.get()
	a.Request = c.entry.Request()
	a.Number, a.IdempotencyKey, a.ConnectTimeout = sent.Number, sent.Key, sent.Connect
	a.Data, sent.Data = a, a
	a.waiting, a.call = sent, c
	a.workDue = c.entry.Number != 0
	a.sent = t.tally.Send(&c.entry, t.now, sent.Key)
	t.attempts++
	t.provider.Arrive(t.now, &a.Attempt)
}

func (t *trial) Drop(dropped *client.Attempt, timedOut bool) {
	a := dropped.Data.(*attempt)
	answer := results.Answer{Failure: results.Cancelled}
	if timedOut {
		answer.Failure = results.TimedOut
	}
	t.tally.Receive(&a.call.entry, a.sent, t.now, answer)
	t.provider.Abandon(t.now, &a.Attempt)
}

func (t *trial) Finish(finished *client.Call, reply client.Reply) {
	c := finished.Data.(*call)
	t.tally.End(&c.entry, t.now, tally.OutcomeOf(&reply))
	t.arrivals.Done(&c.entry.Arrival, t.now)
}

func (t *trial) Release(released *client.Call) {
	c := released.Data.(*call)
	t.tally.Release(&c.entry)
	t.freeCalls.put(c)
}

func (t *trial) Event(event client.Event) {
	t.decisions++
	entry := &event.Call.Data.(*call).entry
	t.tally.Event(entry, &event)
	if t.watch != nil && entry.Tenant == 0 {
		t.watch(event)
	}
}

func (t *trial) respond(answered *fakeprovider.Attempt) {
	a := answered.Data.(*attempt)
	reply := replyTo(&a.Response)
	answer := tally.AnswerOf(&reply)
	answer.Limited = a.Report.Cause == fakeprovider.Limited
	t.tally.Receive(&a.call.entry, a.sent, t.now, answer)
	t.recordWork(a) // now, while the call is still there to be marked with a commit
	t.tenants[a.call.entry.Tenant].engine.Deliver(t.now, a.waiting, reply)
}

func (t *trial) done(finished *fakeprovider.Attempt) {
	a := finished.Data.(*attempt)
	t.recordWork(a)
	t.freeAttempts.put(a)
}

func (t *trial) recordWork(a *attempt) {
	if !a.workDue {
		return
	}
	a.workDue = false
	entry := &a.call.entry
	if entry.Luck != a.Luck { // the call has been released and reused
		entry = nil
	}
	t.tally.Work(entry, a.Number, &a.Report)
}

// replyTo returns what a client would read from the response's status and headers.
func replyTo(r *fakeprovider.Response) client.Reply {
	switch r.Failure {
	case fakeprovider.ConnRefused, fakeprovider.ConnTimeout:
		return client.Reply{Failure: client.ConnectFailed}
	case fakeprovider.ConnReset:
		return client.Reply{Failure: client.Broken}
	case fakeprovider.BodyTruncated:
		return client.Reply{Failure: client.Broken, Cut: true}
	}
	reply := client.Reply{Status: r.Status, Unknown: r.Answer == fakeprovider.Unknown}
	if hint := &r.RetryAfter; hint.Valid {
		reply.Hint, reply.RetryAfter = hintForm(hint.Form()), hint.Wait
	} else if literal := hint.Literal(); literal != "" {
		reply.Hint, reply.RetryAfter = parseInvalidHint(literal)
	}
	reply.HasQuota, reply.Remaining, reply.Reset = r.Quota.Valid, r.Quota.Remaining, r.Quota.Reset
	return reply
}

func hintForm(form string) client.HintForm {
	switch form {
	case fakeprovider.Seconds:
		return client.HintSeconds
	case fakeprovider.Date:
		return client.HintDate
	}
	return client.HintOldDate
}

// parseInvalidHint has the client's own parser read a Retry-After that HTTP does not allow.
func parseInvalidHint(literal string) (client.HintForm, time.Duration) {
	var reply client.Reply
	reply.ReadHeaders(http.Header{"Retry-After": {literal}}.Get, time.Time{})
	return reply.Hint, reply.RetryAfter
}
