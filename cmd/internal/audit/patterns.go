package audit

import (
	"math"
	"slices"
	"time"
)

// respawns reports whether every wait is about what the command takes to start, as
// in a shell loop that does not sleep. Such waits may be no backoff at all.
func (e *evidence) respawns() bool {
	start := startUps(e.lasting)
	return len(e.waits) > 0 && !slices.ContainsFunc(e.waits, func(s sample) bool {
		return s[0] < start[0]*3/5 || s[0] < s.median()/2 || s[0] > 2*start[0]+instant || s.median() > start.median()*8/5+instant
	})
}

// selfEnded returns the lasting probes in which the client gave up by itself.
func (e *evidence) selfEnded() []*observation {
	return where(e.lasting, func(o *observation) bool { return !o.cutOff })
}

// deadline returns the time after which a timeout on the whole call cuts a wait
// short, or 0. That shows as calls that waited differently ending at the same time.
func (e *evidence) deadline() time.Duration {
	at := sampleOf(e.selfEnded(), (*observation).endTime).median()
	// Some may run out of attempts before that.
	together := where(e.selfEnded(), func(o *observation) bool { return e.endedAt(o, at) })
	ends := sampleOf(together, (*observation).endTime)
	lasts := sampleOf(together, func(o *observation) time.Duration { return o.lastAttempt().Sent })
	switch {
	case 2*len(together) < len(e.lasting) || at < 4*e.noiseAt(0):
		return 0
	case e.jittered() && lasts.spread() > 3*ends.spread()+e.noise,
		slices.ContainsFunc(e.of(longProbes), func(o *observation) bool { return o.gaveUp() && e.endedAt(o, at) }):
		return at
	}
	return 0
}

func (e *evidence) endedAt(o *observation, at time.Duration) bool {
	return (o.Ended - at).Abs() < e.noiseAt(0)
}

// decorrelated reports whether each wait is drawn between a base and three times
// the wait before it. Limit is the cap, if waits were seen to pile up at one.
func (e *evidence) decorrelated() (base, limit time.Duration, ok bool) {
	if len(e.waits) < 2 {
		return 0, 0, false
	}
	all := slices.Concat(e.waits...)
	slices.Sort(all)
	if all.quantile(1)-all.quantile(0.85) < e.noise && all.quantile(1) > 8*e.noise {
		limit = all.quantile(0.85)
	}
	// The first wait lies between the base and three times that.
	first := e.waits[0]
	base = min(all[0], (first[0]+first.quantile(1))/4)
	if all[0] < 2*instant || first.quantile(1) < all[0]*19/10 || first.quantile(0.9) > 3*all[0]+e.noiseAt(0) {
		return 0, 0, false
	}
	// logOdds says how much likelier these waits are under decorrelated jitter than if drawn independently.
	logOdds := 0.0
	fellFromCap := false
	for _, o := range e.lasting {
		for i := 1; i < min(len(o.waits), len(e.waits)); i++ {
			previous, s := o.waits[i-1], e.waits[i]
			if o.waits[i] > 3*previous+e.noise {
				return 0, 0, false
			}
			if limit == 0 || o.waits[i] < limit {
				logOdds += math.Log(s.width() / (3*previous - base).Seconds())
			}
			fellFromCap = fellFromCap || limit > 0 && previous >= limit-e.noise && o.waits[i] < limit*3/4
		}
	}
	return base, limit, fellFromCap || logOdds > 0
}
