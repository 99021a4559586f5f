package fakeprovider_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	fp "github.com/herdlab/herdlab/fakeprovider"
)

func someOf(rt *rapid.T, label string, most int, options ...string) string {
	return strings.Join(rapid.SliceOfNDistinct(rapid.SampledFrom(options), 0, most, rapid.ID).Draw(rt, label), ", ")
}

func anyConfig(t *testing.T, rt *rapid.T) fp.Config {
	limits := someOf(rt, "limits", 3, "{rate: 20/s, burst: 3}", "{algorithm: leaky-bucket, rate: 20/s, burst: 5, per: user}",
		"{algorithm: fixed-window, limit: 9, window: 300ms}", "{algorithm: sliding-window, limit: 9, window: 300ms, only: reads}",
		"{algorithm: concurrency, limit: 3}", "{algorithm: concurrency, limit: 2, per: user, counter: per-replica}")
	faults := someOf(rt, "faults", 4, "{kind: outage, share: 20%}", "{kind: outage, mode: silent, share: 20%}",
		"{kind: outage, mode: reset, first: 3}", "{kind: outage, mode: refused, every: 200ms, for: 30ms}",
		"{kind: outage, mode: unreachable, from: 100ms, to: 200ms}", "{kind: stall, every: 300ms, for: 100ms}", "{kind: stall, share: 10%}",
		"{kind: slowdown, factor: 5, share: 30%}", "{kind: truncate, share: 20%}", "{kind: dribble, over: 80ms, share: 30%}",
		"{kind: lost-response, share: 20%}", "{kind: lost-response, mode: silent, share: 20%}")
	rest := someOf(rt, "rest", 9, "latency: {dist: exponential, mean: 30ms}", "network: {dist: uniform, max: 20ms}", "workers: 2",
		"queue: 2", "replicas: 2", "rejection_cost: 5ms", "drop_abandoned: true", "contention: true", "congestion: {growth: 20%}")
	return load(t, fmt.Sprintf("limits: [%s], faults: [%s], %s", limits, faults, rest))
}

func TestEveryAttemptEndsOnceAndNothingLeaks(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		var p *fp.Provider
		var trips []*trip
		send := func(req fp.Request) {
			tr := &trip{}
			tr.Request, tr.Data = req, tr
			tr.Luck = uint64(len(trips))
			trips = append(trips, tr)
			p.Arrive(p.Now(), &tr.Attempt)
		}
		var clock time.Duration
		commits := map[uint64]int{}
		p = fp.New(anyConfig(t, rt), 1, fp.Options{
			Network: rapid.SampledFrom([]time.Duration{0, ms}).Draw(rt, "network"),
			Respond: func(a *fp.Attempt) { // like a hedging client: it cancels a neighbour and retries
				a.Data.(*trip).responded++
				if a.Number == 0 && a.Response.Status != 200 {
					p.Abandon(p.Now(), &trips[a.Luck/2].Attempt)
					retry := a.Request
					retry.Number++
					send(retry)
				}
			},
			Done: func(a *fp.Attempt) {
				a.Data.(*trip).done++
				if a.Report.Ended < clock {
					rt.Fatalf("time went back from %v to %v", clock, a.Report.Ended)
				}
				clock = a.Report.Ended
				if a.Report.Committed && a.IdempotencyKey != 0 {
					commits[a.IdempotencyKey]++
				}
			},
		})

		var now time.Duration
		for _, step := range rapid.SliceOfN(rapid.Uint64Range(0, 1<<20), 40, 150).Draw(rt, "steps") {
			now += time.Duration(step%23) * ms
			p.Advance(now)
			p.Port(now) // tells the provider the time, for send
			switch {
			case step%97 == 96:
				p.Reconfigure(now, anyConfig(t, rt))
			case step%97 == 95:
				p.Restart(now, now)
			case step%4 == 3 && len(trips) > 0:
				p.Abandon(now, &trips[len(trips)-1-int(step%11)%len(trips)].Attempt)
			default:
				send(fp.Request{Write: step%3 == 0, IdempotencyKey: step % 13, User: step % 5, ConnectTimeout: time.Duration(step%2) * 50 * ms})
			}
		}
		if rapid.Bool().Draw(rt, "stop") {
			p.Stop(now)
		} else {
			for i := 0; i < len(trips); i++ { //nolint:intrange // trips may grow
				p.Abandon(now, &trips[i].Attempt)
			}
			p.Advance(fp.Never)
		}

		for i, tr := range trips {
			if tr.done != 1 || tr.responded > 1 || (tr.responded == 0) != tr.Report.Abandoned {
				rt.Fatalf("attempt %d: %d Respond, %d Done, %+v", i, tr.responded, tr.done, tr.Report)
			}
		}
		for key, n := range commits {
			if n > 1 {
				rt.Fatalf("key %d committed %d times", key, n)
			}
		}
		if leak := p.Leak(); leak != "" {
			rt.Fatal(leak)
		}
	})
}
