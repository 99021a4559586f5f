package observer

import "math"

// provenBy is how many answers with no sequel show that a client asks an endpoint for one thing.
const provenBy = 10

// sequels counts the further steps that go to the same endpoint as a step that has ended.
// A client that has more to ask for sends them after successes too. One that sends them
// because of a failure may be retrying with a changed request.
type sequels struct {
	successes, failures        int64 // the attempts of known calls
	afterSuccess, afterFailure int64
	// afterCommit counts those after a failed write that may have taken effect.
	afterCommit int64
}

func (q *sequels) noteAnswer(ok bool) {
	if ok {
		q.successes++
	} else {
		q.failures++
	}
}

// note takes a further step, by the latest step before it to the same endpoint.
func (q *sequels) note(previous *step) {
	switch {
	case previous.succeeded():
		q.afterSuccess++
	case previous.failed():
		q.afterFailure++
		if previous.committed || !previous.first.safeToRepeat && previous.latest != nil {
			q.afterCommit++
		}
	}
}

// neverFollowSuccess reports whether the client has shown that a success has no sequel.
func (q *sequels) neverFollowSuccess() bool { return q.successes >= provenBy && q.afterSuccess == 0 }

// followFailure reports whether failures have more sequels than successes do, by three
// standard deviations.
func (q *sequels) followFailure() bool {
	expected := float64(q.failures) * float64(q.afterSuccess) / float64(max(q.successes, 1))
	return float64(q.afterFailure) > expected+3*math.Sqrt(expected)
}
