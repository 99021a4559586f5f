package client

import (
	"fmt"
	"testing"
	"time"
)

// read submits a read of each share in turn, one a second.
func (r *rig) read(shares ...string) {
	for i, share := range shares {
		r.submit(time.Duration(i)*time.Second, Call{Luck: uint64(i), Share: share})
	}
	r.run()
}

func TestCacheEvictsTheLeastRecentlyUsed(t *testing.T) {
	r := newRig(t, "layers: [{cache: {entries: 2}}]", status(200))
	r.read("a", "b", "a", "c", "a", "c", "b")
	if got := fmt.Sprint(r.sent); got != "[0s 1s 3s 6s]" {
		t.Errorf("attempts at %s, want b alone to be evicted", got)
	}
}

func TestCacheTTLAndStaleEnd(t *testing.T) {
	r := newRig(t, "layers: [{cache: {ttl: 2s, stale: 1s}}]", status(200), status(503))
	r.read("a", "a", "a", "a")
	r.expect(t, "0s 2s 3s", "200 at 0s, 200 at 1s, degraded answer from cache at 2s, 503 at 3s")
}

func TestNothingStandsInForAPermanentFailure(t *testing.T) {
	r := newRig(t, "layers: [fallback, {cache: {ttl: 1s, stale: 1h}}]", status(200), answer{Reply: Reply{Failure: Permanent}}, status(401))
	r.read("a", "a", "a")
	r.expect(t, "0s 1s 2s", "200 at 0s, transport error at 1s, 401 at 2s")
}

func TestFallbackStandsInForWritesOnlyIfAsked(t *testing.T) {
	for writes, ending := range map[string]string{"false": "503 at 0s", "true": "degraded answer from fallback at 0s"} {
		r := newRig(t, "layers: [{fallback: {writes: "+writes+", recheck: 1s}}]", status(503))
		r.submit(0, Call{Write: true})
		r.run()
		r.expect(t, "0s", ending)
	}
}

func TestRecheckWaitsAndGivesUp(t *testing.T) {
	r := newRig(t, "layers: [{fallback: {recheck: {after: 1m, attempts: 3}}}]", status(503))
	r.read("a")
	if len(r.sent) != 4 {
		t.Fatalf("attempts at %v, want the call's and 3 re-checks", r.sent)
	}
	for i, least := range []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute} {
		if wait := r.sent[i+1] - r.sent[i]; wait < least || wait > 2*least {
			t.Errorf("re-check %d waited %v, want %v to twice that", i+1, wait, least)
		}
	}
}

func TestRechecksKeepToTheirRateAndQueue(t *testing.T) {
	r := newRig(t, "layers: [{fallback: {recheck: {after: 1ms, rate: 2/s, attempts: 1, queue: 3}}}]", status(503))
	for i := range 5 {
		r.submit(0, Call{Luck: uint64(i)})
	}
	r.run()
	rechecks := r.sent[5:]
	if len(rechecks) != 3 || rechecks[1]-rechecks[0] != 500*ms || rechecks[2]-rechecks[1] != 500*ms {
		t.Errorf("re-checks at %v, want 3, half a second apart", rechecks)
	}
}

func TestOnlyATotalTimeoutCountsElapsedTime(t *testing.T) {
	for _, c := range []struct{ layers, sent, ending string }{
		{"{timeout: 3s}", "0s", "timed out at 1s"},
		{"{timeout: 2s}", "", "timed out at 0s"},
		{"{retry: 1}, {timeout: 3s}", "0s", "timed out at 3s"},
		{"{timeout: 1m}, {timeout: 3s}", "0s", "timed out at 3s"},
	} {
		r := newRig(t, "layers: ["+c.layers+"]", slow(time.Hour))
		r.submit(0, Call{Elapsed: 2 * time.Second})
		r.run()
		r.expect(t, c.sent, c.ending)
	}
}

func TestTheShortestConnectTimeoutCounts(t *testing.T) {
	r := newRig(t, "layers: [{timeout: {connect: 3s}}, {timeout: {connect: 1s}}, {timeout: {connect: 2s}}]", status(200))
	r.read("a")
	if got := r.attempts[0].Connect; got != time.Second {
		t.Errorf("Connect = %v, want 1s", got)
	}
}
