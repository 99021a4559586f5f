package audit

import (
	"math"
	"slices"
)

// curve is a way for waits to grow.
type curve struct {
	growth     string
	multiplier float64
}

// curves are tried in order, and a later one must fit clearly better.
var curves = []curve{
	{"constant", 0}, {"exponential", 2}, {"linear", 0},
	{"exponential", 1.5}, {"exponential", 3}, {"exponential", 4}, {"exponential", 5}, {"exponential", 10},
}

// at returns the logarithm of wait i, as a multiple of wait 0.
func (c curve) at(i int) float64 {
	switch c.growth {
	case "linear":
		return math.Log(float64(i + 1))
	case "exponential":
		return float64(i) * math.Log(c.multiplier)
	}
	return 0
}

// fit scales the curve, held level from wait capAt on, to the waits. It returns
// the fitted waits and the root mean square of their relative errors.
func (c curve) fit(waits []float64, capAt int) (fitted []float64, misfit float64) {
	var scale float64
	for i, w := range waits {
		scale += (math.Log(w) - c.at(min(i, capAt))) / float64(len(waits))
	}
	for i, w := range waits {
		fitted = append(fitted, math.Exp(scale+c.at(min(i, capAt))))
		misfit += math.Pow(math.Log(w/fitted[i]), 2) / float64(len(waits))
	}
	return fitted, math.Sqrt(misfit)
}

// fitGrowth names the curve that the waits follow, after any first retry at once.
// It returns the waits as that curve has them, which evens out their jitter.
func (p *Policy) fitGrowth() []float64 {
	lead := 0
	if len(p.Waits) > 0 && p.Waits[0] == 0 {
		lead = 1
	}
	waits := p.Waits[lead:]
	if len(p.Ranges) > 0 {
		// The ends of an even spread tell its middle better than its mean does.
		waits = nil
		for _, r := range p.Ranges[lead:] {
			if p.Jitter == "full" {
				r[0] = r[1] / 12 // as is usual for the shortest of a dozen
			}
			waits = append(waits, (r[0]+r[1])/2)
		}
	}
	switch {
	case p.Jitter == decorrelated:
		return p.Waits
	case len(p.Waits) > 1 && slices.Max(p.Waits) == 0:
		p.Growth = "constant"
		return p.Waits
	case len(waits) < 2:
		return p.Waits
	}
	p.Growth = "irregular"
	if slices.Min(p.Waits[lead:]) == 0 {
		return p.Waits
	}
	// Jitter blurs the means, so that a closer fit is more often luck.
	best := waits
	toBeat, margin := 0.06, 0.01
	if len(p.Ranges) > 0 {
		toBeat, margin = 0.25, 0.05
	}
	for _, c := range curves {
		for capAt := len(waits) - 1; capAt > 0; capAt-- {
			fitted, misfit := c.fit(waits, capAt)
			if misfit >= toBeat {
				continue
			}
			best, toBeat = fitted, misfit-margin
			p.Growth, p.Multiplier = c.growth, c.multiplier
			p.Cap = 0
			if capAt < len(waits)-1 {
				p.Cap = math.Round(fitted[capAt]*100) / 100
			}
		}
	}
	return slices.Concat(p.Waits[:lead], best)
}
