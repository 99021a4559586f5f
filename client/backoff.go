package client

import (
	"math"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/settings"
)

// pause is a wait before a retry, in the parts that explain it.
type pause struct{ hint, backoff, jitter time.Duration }

func (p pause) total() time.Duration {
	return saturatingAdd(saturatingAdd(p.hint, p.backoff), p.jitter)
}

// nominal returns the wait before retry n, without jitter.
func (c *Retry) nominal(n int, base time.Duration) time.Duration {
	switch {
	case len(c.Waits) > 0:
		return c.Waits[min(n, len(c.Waits))-1]
	case c.Backoff == "constant":
		return base
	case c.Backoff == "linear":
		return min(c.Cap, scale(base, float64(n)))
	case c.Multiplier == 2 && n < 64: // the usual case, without the cost of Pow
		return min(c.Cap, scale(base, float64(uint64(1)<<(n-1))))
	}
	return min(c.Cap, scale(base, math.Pow(c.Multiplier, float64(n-1))))
}

// pauseBefore returns the layer's own wait before the next retry.
func (c *Retry) pauseBefore(f *Frame, call *retryCall, r *Reply) pause {
	base := c.Base
	if r.Status == 429 && c.ThrottledBase > 0 {
		base = c.ThrottledBase
	}
	var p pause
	switch c.Jitter {
	case "decorrelated":
		p = c.decorrelated(f, call, base)
	case "polly":
		p = c.polly(f, call, base)
	default:
		p = c.jittered(f, c.nominal(call.tries, base))
	}
	if total := p.total(); total < c.MinWait {
		p.backoff += c.MinWait - total
	}
	return p
}

// jittered splits the wait b into the part that is certain and a random part.
func (c *Retry) jittered(f *Frame, b time.Duration) pause {
	var fixed, width time.Duration // the wait is uniform in [fixed, fixed+width)
	switch c.Jitter {
	case "none":
		return pause{backoff: b}
	case "equal":
		fixed, width = b/2, b-b/2
	case "proportional":
		fixed, width = scale(b, 1-c.Spread), scale(b, 2*c.Spread)
	case "downward":
		fixed, width = scale(b, 1-c.Spread), scale(b, c.Spread)
	case "additive":
		fixed, width = b, c.Extra
	default:
		width = b
	}
	return pause{backoff: fixed, jitter: scale(width, f.Rand())}
}

// decorrelated draws between base and three times the last wait.
func (c *Retry) decorrelated(f *Frame, call *retryCall, base time.Duration) pause {
	base = min(base, c.Cap)
	width := scale(max(call.lastWait, base), 3) - base
	call.lastWait = min(c.Cap, saturatingAdd(base, scale(width, f.Rand())))
	return pause{backoff: base, jitter: call.lastWait - base}
}

// polly draws a point in each unit step along a smooth exponential curve, and
// waits the distance from the last point.
func (c *Retry) polly(f *Frame, call *retryCall, base time.Duration) pause {
	t := float64(call.tries-1) + f.Rand()
	point := scale(base, math.Exp2(t)*math.Tanh(math.Sqrt(4*t))/1.4)
	if point == Never {
		return pause{backoff: c.Cap}
	}
	wait := min(c.Cap, max(point-call.lastPoint, 0))
	call.lastPoint = point
	return pause{jitter: wait}
}

// fixedWaits reports whether the waits do not grow, so that the cap does not apply.
func (c *Retry) fixedWaits() bool { return len(c.Waits) > 0 || c.Backoff == "constant" }

func (c *Retry) describeWaits(text *phrases) {
	switch {
	case len(c.Waits) > 0:
		var waits phrases
		for _, w := range c.Waits {
			waits.add("%v", w)
		}
		text.add("waiting %s", strings.Join(waits, " then "))
	case c.Base == 0 && c.MinWait == 0 && c.ThrottledBase == 0 && c.Jitter != "additive":
		text.add("with no wait")
		return
	case c.Backoff == "constant":
		text.add("waiting %v", c.Base)
	case c.Backoff == "linear":
		text.add("waiting %v more each time", c.Base)
	case c.Multiplier == 2:
		text.add("doubling from %v", c.Base)
	default:
		text.add("growing ×%g from %v", c.Multiplier, c.Base)
	}
	if !c.fixedWaits() && c.Cap != Never {
		(*text)[len(*text)-1] += " up to " + settings.FormatDuration(c.Cap)
	}
	switch c.Jitter {
	case "none":
		text.add("no jitter")
	case "proportional":
		text.add("jitter ±%v", percent(c.Spread))
	case "downward":
		text.add("jitter down by up to %v", percent(c.Spread))
	case "additive":
		text.add("jitter adding up to %v", c.Extra)
	default:
		text.add("%s jitter", c.Jitter)
	}
	text.addIf(c.MinWait > 0, "at least %v", c.MinWait)
	text.addIf(c.ThrottledBase > 0 && len(c.Waits) == 0, "from %v after a 429", c.ThrottledBase)
}
