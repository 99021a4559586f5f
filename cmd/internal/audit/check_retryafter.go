package audit

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/mathext"

	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/internal/render"
)

// earlySlack forgives a coarse timer. Noise cannot make a retry look early, since
// a wait is measured from before the response is written.
const earlySlack = 30 * time.Millisecond

func (o *observation) early() bool { return recorder.EarlyRetry(&o.Trace, earlySlack) != 0 }

func (o *observation) obeyed() bool { return len(o.waits) > 0 && !o.early() }

// overshoot is how long after the time given the first retry came.
func (o *observation) overshoot() time.Duration { return o.waits[0] - o.Attempts[0].RetryAfter }

func (e *evidence) retryAfterSeconds() Check { return e.retryAfter(e.of(secondsProbes, longProbes)) }

func (e *evidence) retryAfterDate() Check { return e.retryAfter(e.of(dateProbes)) }

func (e *evidence) retryAfter(tries []*observation) Check {
	early, obeyed := where(tries, (*observation).early), where(tries, (*observation).obeyed)
	switch {
	case len(early) > 0:
		o := early[0]
		return verdict(Fail, firstOf(3, early), "It came back early in %d of %d tries, on %s: once after %s when told to wait %s.",
			len(early), len(tries), render.Join(names(early)), seconds(o.waits[0]), seconds(o.Attempts[0].RetryAfter))
	case len(obeyed) > 0:
		return verdict(Pass, obeyed[:1], "It never came back early, in %d tries on %s.", len(obeyed), render.Join(names(obeyed)))
	case slices.ContainsFunc(tries, (*observation).asleep):
		return verdict(Inconclusive, where(tries, (*observation).asleep)[:1], "It had neither come back nor ended in time. %s", e.morePatience())
	case slices.ContainsFunc(e.of(transientProbes), func(o *observation) bool { return o.retried() && slices.Contains(names(tries), o.name) }):
		return verdict(Pass, firstOf(1, tries), "It gave up rather than come back early.")
	}
	return verdict(Skipped, nil, "It retries neither 429 nor 503.")
}

// obedient returns the tries with whole seconds on the statuses where it never came early.
func (e *evidence) obedient() []*observation {
	tries := e.of(secondsProbes)
	disobeyed := names(where(tries, (*observation).early))
	return where(tries, func(o *observation) bool { return o.obeyed() && !slices.Contains(disobeyed, o.name) })
}

// leastSpread is the least jitter on top of Retry-After that is sure not to be
// taken for none, in a client whose own waits have none.
const leastSpread = 300 * time.Millisecond

func (e *evidence) retryAfterSpread() Check {
	tries := e.obedient()
	if len(tries) < 2 {
		return verdict(Skipped, nil, "It does not wait for Retry-After and then retry.")
	}
	late, shown := sampleOf(tries, (*observation).overshoot), firstOf(3, tries)
	// Start-up noise blurs this first retry, but leaves the luckiest all but on time.
	whole := sampleOf(tries, func(o *observation) time.Duration { return o.waits[0] })
	spread, least, addsOwn := late.spread(), leastSpread, false
	if own := e.jitter().Verdict; own == Pass || own == Inconclusive && len(e.waits) > 0 {
		// Its own first wait, however narrow its jitter, may be what it adds.
		first := e.waits[0]
		least = min(least, max(first.median()/8, first.spread()/2, time.Millisecond))
		if late[0] < instant {
			least = max(least, instant)
		}
		addsOwn = own == Pass && first.median() > 2*instant && late[0] > first[0]*4/5 && late.median() > first.median()*4/5
	}
	switch {
	case spread > e.noiseAt(0):
	case whole.chanceIfJittered(least) < sureChance:
		return verdict(Fail, shown, "%d separate processes came back together, %s after the response, most within %s of each other.",
			len(tries), seconds(whole.median()), seconds(spread))
	case spread > e.noise && e.jittered() && spread > e.waits[0].spread()/2, addsOwn:
	default:
		return verdict(Inconclusive, shown, "They came back %s apart, which may be a little jitter or noise. %s", seconds(spread), e.moreSamples())
	}
	return verdict(Pass, shown, "%d processes came back from %s to %s after the time given.", len(tries), seconds(late[0]), seconds(late.quantile(1)))
}

// reaction is what a client made of an odd Retry-After.
type reaction uint8

const (
	waited reaction = iota
	stopped
	hung
	rushed      // it retried at once, where its own backoff would have waited
	maybeRushed // the same, but short jittered waits could look so
)

func (e *evidence) odd(value string) []*observation {
	return where(e.of(oddProbes), func(o *observation) bool { return o.name == value })
}

func (e *evidence) reactionTo(value string) reaction {
	tries := e.odd(value)
	all := func(did func(*observation) bool) bool { return len(tries) > 0 && len(where(tries, did)) == len(tries) }
	switch {
	case all((*observation).gaveUp):
		return stopped
	case all((*observation).asleep):
		return hung
	case value == hugeValue && len(e.obedient()) > 0 && len(e.waits) > 0 &&
		all(func(o *observation) bool { return len(o.waits) > 0 && o.waits[0] < time.Second }):
		// It obeys the header, so only a backoff of its own can excuse a prompt retry.
		if e.neverWaits() {
			return rushed
		}
		if e.backoff().Verdict == Inconclusive {
			return maybeRushed
		}
	}
	// Under any jitter, a wait is below w with a chance of at most w ÷ its mean.
	chance, terms, shortest := 1.0, 0.0, time.Hour
	for _, o := range tries {
		for i, w := range o.waits {
			// One delayed process must not hide that its own backoff is far longer.
			if w > e.noiseAt(i) && (i >= len(e.waits) || w > e.waits[i][0]/4) {
				return waited
			}
			if shortest = min(shortest, w); i < len(e.waits) && e.waits[i].median() > e.noiseAt(i)/2 {
				chance *= min(1, float64(max(w, time.Millisecond))/float64(e.waits[i].mean()))
				terms++
			}
		}
	}
	if terms > 0 && e.jittered() {
		// A product of chances is smaller than the chance of so small a product (Fisher's method).
		chance = mathext.GammaIncRegComp(terms, -math.Log(chance))
	}
	switch {
	case shortest > e.noise:
		return waited
	case chance < sureChance:
		return rushed
	case chance < 100*sureChance:
		return maybeRushed
	}
	return waited
}

func (e *evidence) retryAfterOdd() Check {
	tries := e.of(oddProbes)
	status := "503"
	if len(tries) > 0 {
		status = fmt.Sprint(tries[0].fault.Status)
	}
	retries := func(g group) bool {
		return slices.ContainsFunc(e.of(g), func(o *observation) bool { return o.name == status && o.retried() })
	}
	if len(tries) == 0 || !retries(transientProbes) && !retries(secondsProbes) {
		return verdict(Skipped, nil, "It retries neither 429 nor 503.")
	}

	var faults, doubts oddList
	for _, value := range oddValues {
		tries := e.odd(value)
		switch e.reactionTo(value) {
		case stopped:
			// Giving up is right for a huge value, and for a client that retries only when told when.
			o := tries[0]
			if e.crashed(o) || value != hugeValue && retries(transientProbes) && retries(secondsProbes) {
				faults.add("ended with "+o.exit.String()+" and no retry", o)
			}
		case hung:
			if value == hugeValue && e.Patience < 2*time.Minute || len(e.waits) == 0 || e.waits[0].quantile(1) > e.Patience/3 {
				doubts.add("was still asleep after "+seconds(e.Patience)+", which may be a cap or for ever", tries[0])
			} else {
				faults.add("was still asleep after "+seconds(e.Patience), tries[0])
			}
		case rushed:
			faults.add("retried at once", tries[0])
		case maybeRushed:
			doubts.add("may have retried at once", tries[0])
		}
	}
	switch {
	case len(faults) > 0:
		return verdict(Fail, faults.shown(), "It %s.", faults)
	case len(doubts) > 0 && doubts[0].seen[0].asleep():
		return verdict(Inconclusive, doubts.shown(), "It %s. %s", doubts, e.morePatience())
	case len(doubts) > 0:
		return verdict(Inconclusive, doubts.shown(), "It %s. %s", doubts, e.moreSamples())
	}
	return verdict(Pass, nil, "Zero, past, negative, fractional, garbled and huge values did no harm.")
}

// crashed reports whether a client ended in a way that no ordinary failure made it.
func (e *evidence) crashed(o *observation) bool {
	ordinary := where(e.of(lastingProbes, transientProbes, secondsProbes, longProbes), func(other *observation) bool {
		return !other.cutOff && other.exit.status != 0
	})
	// A client may keep an exit status of its own for giving up, so only a signal,
	// or the 2 of a Go panic or the 101 of a Rust one, is taken for a crash.
	status := o.exit.status
	return (status < 0 || status == 101 || status == 2 && strings.Contains(o.exit.stderr, "goroutine ")) &&
		!slices.ContainsFunc(ordinary, func(other *observation) bool { return other.exit.status == status })
}

// oddList groups odd values by what the client did.
type oddList []oddEntry

type oddEntry struct {
	did  string
	seen []*observation
}

func (l *oddList) add(did string, o *observation) {
	i := slices.IndexFunc(*l, func(entry oddEntry) bool { return entry.did == did })
	if i < 0 {
		i, *l = len(*l), append(*l, oddEntry{did: did})
	}
	(*l)[i].seen = append((*l)[i].seen, o)
}

func (l oddList) shown() (all []*observation) {
	for _, entry := range l {
		all = append(all, entry.seen...)
	}
	return all
}

func (l oddList) String() string {
	var clauses []string
	for _, entry := range l {
		var values []string
		for _, o := range entry.seen {
			if o.name == pastValue {
				values = append(values, "a past date")
			} else {
				values = append(values, `"`+o.name+`"`)
			}
		}
		clauses = append(clauses, entry.did+", on "+render.Join(values))
	}
	return strings.Join(clauses, "; it ")
}
