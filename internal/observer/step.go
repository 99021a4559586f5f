package observer

import (
	"slices"
	"time"

	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/results"
)

// maxSteps is how many of a call's latest steps an attempt can be a retry of.
const maxSteps = 100

// step is one thing that a call asks for, such as a token or a page, with its retries.
type step struct {
	number int
	first  subject
	sent   int

	// The latest attempt is nil once it has ended, and its answer is then kept.
	latest   *Attempt
	answer   results.Answer
	answered time.Duration

	// renewed says that it follows a permanent error to the same request.
	renewed    bool
	committed  bool
	commitKeys []uint64 // only where the provider ignores them
}

func (s *step) succeeded() bool { return s.latest == nil && s.answer.OK() }

// failed reports whether the client has had no real answer, and is not waiting for one.
func (s *step) failed() bool {
	if s.latest != nil {
		return s.latest.result.Abandoned // the lookahead has seen its end
	}
	return !s.answer.OK()
}

// resends reports whether an attempt with the step's content is a fault or a waste even
// after a success: a write that must take effect once. One whose body has a nonce or a
// timestamp may be a new event.
func (s *step) resends(a *Attempt) bool {
	return a.key != 0 && a.key == s.first.key || !s.first.safeToRepeat && !a.stamped
}

// stepOf returns the step of c that an attempt is a retry of, or else a new one.
func (r *callRecorder) stepOf(c *call, a *Attempt) *step {
	var lookalike, previous *step
	for _, s := range slices.Backward(c.steps) {
		if previous == nil && s.first.endpoint == a.endpoint {
			previous = s
		}
		switch {
		case s.first.content == a.content:
			return r.repeated(c, s, a)
		case s.first.endpoint != a.endpoint:
		case a.key != 0 && a.key == s.first.key, a.bodiless && !s.first.bodiless && s.failed():
			return s // the client has changed the body, or lost it
		case s.first.shape == a.shape && lookalike == nil:
			lookalike = s
		}
	}
	// A lookalike differs in a generated value. That is a nonce, unless this client has been
	// seen to send such requests with nothing to retry: then it may be an item's id.
	switch s := lookalike; {
	case previous == nil:
	case s == nil && previous.failed() && previous.first.form == a.form && r.sequels.neverFollowSuccess():
		return previous // the client numbers its attempts
	case s == nil:
		r.sequels.note(previous)
	case s.succeeded() || s.latest != nil && a.Arrived-s.latest.Arrived < leaveDelay:
		r.sendsLookalikes = true
	case r.sendsLookalikes:
		r.lookalikes++
		a.mayRepeat = true
	default:
		return s
	}
	return c.addStep(a)
}

// repeated returns s if an attempt with its content is a retry, or else a new step.
func (r *callRecorder) repeated(c *call, s *step, a *Attempt) *step {
	since := func(matches func(*step) bool) bool {
		return slices.ContainsFunc(c.steps, func(other *step) bool { return other != s && other.answered >= s.answered && matches(other) })
	}
	switch {
	case s.succeeded() && !s.resends(a):
		// It is a poll, unless the client has started again after a later step failed.
		if since(func(other *step) bool { return other.failed() && !recorder.IsPermanent(other.answer) }) {
			return s
		}
		a.mayRepeat = true
		return c.addStep(a)
	case s.latest == nil && recorder.IsPermanent(s.answer) && !s.renewed && since((*step).succeeded):
		// The client has mended the cause, as by fetching a new token.
		again := c.addStep(a)
		again.renewed = true
		return again
	}
	return s
}

func (c *call) addStep(a *Attempt) *step {
	s := &c.firstStep
	if c.step == nil {
		c.steps = c.room[:0]
	} else {
		s = &step{number: c.steps[len(c.steps)-1].number + 1}
	}
	s.first = a.subject
	c.steps = append(c.steps[max(len(c.steps)+1-maxSteps, 0):], s)
	return s
}
