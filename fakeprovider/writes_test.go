package fakeprovider_test

import (
	"testing"
	"time"

	fp "github.com/herdlab/herdlab/fakeprovider"
)

func write(call, key, payload uint64) fp.Request {
	return fp.Request{Write: true, Call: call, IdempotencyKey: key, Payload: payload}
}

func TestIdempotencyKey(t *testing.T) {
	r := newRig(t, "latency: 1s, idempotency: {ttl: 1m}")
	first, running, changed := r.send(0, write(1, 5, 9)), r.send(ms, write(1, 5, 9)), r.send(ms, write(1, 5, 8))
	replay, changedLater := r.send(2*sec, write(1, 5, 9)), r.send(2*sec, write(1, 5, 8))
	otherTenant := r.send(2*sec, fp.Request{Write: true, Call: 2, IdempotencyKey: 5, APIKey: 3})
	expired := r.send(61*sec, write(1, 5, 9))
	r.expect("201@1s 409@1ms 422@1ms 201@2s 422@2s 201@3s 201@1m2s", first, running, changed, replay, changedLater, otherTenant, expired)
	equal(t, "replayed", replay.Response.Replayed && !replay.Report.Committed, true)
	equal(t, "replayed sign-up", replay.Response.Signup, first.Response.Signup)
	equal(t, "duplicate after expiry", expired.Report.Duplicate, true)
}

func TestKeyPolicies(t *testing.T) {
	r := newRig(t, "idempotency: required")
	r.expect("400@0s 201@20ms 200@20ms", r.send(0, write(1, 0, 0)), r.send(0, write(1, 5, 0)), r.read(0))
	r = newRig(t, "idempotency: ignored")
	trips := r.series(2, 0, 0, write(1, 5, 0))
	r.expect("201@20ms 201@20ms", trips...)
	equal(t, "duplicate", trips[1].Report.Duplicate, true)
}

func TestLostResponseCommits(t *testing.T) {
	for _, c := range []struct {
		name      string
		req       fp.Request
		duplicate bool
	}{
		{"unkeyed", write(1, 0, 0), true},
		{"keyed", write(1, 5, 0), false},
		{"known by payload", write(0, 0, 9), true},
		{"not known at all", write(0, 0, 0), false},
	} {
		r := faulty(t, "{kind: lost-response, first: 1}")
		trips := r.series(2, 0, time.Minute, c.req)
		equal(t, c.name+" answered", r.count(201, trips), 1)
		equal(t, c.name+" committed in vain", trips[0].Report.Committed && trips[0].Report.Wasted, true)
		equal(t, c.name+" duplicate", trips[1].Report.Duplicate, c.duplicate)
	}
}

func TestWriteThatDoesNotCommitFreesItsKey(t *testing.T) {
	r := newRig(t, "latency: 1s, workers: 1, queue: 0, drop_abandoned: true")
	dropped, full := r.send(0, write(1, 5, 0)), r.send(0, write(2, 6, 0))
	r.abandon(ms, dropped)
	r.expect("abandoned@1ms 503@0s 201@2s 201@3s", dropped, full, r.send(sec, write(1, 5, 0)), r.send(2*sec, write(2, 6, 0)))
	equal(t, "committed", dropped.Report.Committed, false)
}

func TestContention(t *testing.T) {
	r := newRig(t, "latency: 1s, contention: true")
	r.expect("201@1s 409@1.5s 200@1.5s 201@2s", r.send(0, write(1, 0, 0)), r.send(500*ms, write(2, 0, 0)), r.read(500*ms), r.send(sec, write(3, 0, 0)))
	r = newRig(t, "latency: 1s, contention: true, workers: 1")
	r.expect("201@1s 201@2s", r.series(2, 0, 0, write(0, 0, 0))...)
}

// AWS's backoff simulator, with no backoff, makes 50.8 writes for 10 clients and ends at 380 ms.
func TestContentionMatchesAWSSimulator(t *testing.T) {
	cfg := load(t, "contention: true, network: {dist: normal, mean: 10ms, sd: 2ms}, latency: {dist: normal, mean: 20ms, sd: 2.828ms}")
	const runs = 500
	var writes, last float64
	for seed := range uint64(runs) {
		var p *fp.Provider
		p = fp.New(cfg, seed, fp.Options{Done: func(a *fp.Attempt) {
			if writes++; a.Response.Status == 409 {
				a.Number++
				p.Arrive(p.Now(), a)
			}
		}})
		for client := range uint64(10) {
			p.Arrive(0, &fp.Attempt{Request: fp.Request{Write: true, Luck: client}})
		}
		p.Advance(fp.Never)
		last += p.Now().Seconds() * 1000
	}
	near(t, "writes", writes/runs, 50.8, 0.9)
	near(t, "last answer in ms", last/runs, 380, 6)
}
