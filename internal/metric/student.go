package metric

import "math"

// criticalT returns the value that Student's t exceeds with probability tail, which
// is at most 0.1. The degrees of freedom are at least 1, and need not be whole.
func criticalT(tail, freedom float64) float64 {
	// The tail is convex and the normal quantile lies below the answer, so Newton's
	// method climbs from there without overshooting.
	t := math.Sqrt2 * math.Erfcinv(2*tail)
	for {
		density := densityOfT(t, freedom)
		step := (tailOfT(t, freedom, density) - tail) / density
		t += step
		if !(step > 1e-10*t) { // the error that remains is about the square of this
			return t
		}
	}
}

func densityOfT(t, freedom float64) float64 {
	return gammaRatio(freedom/2) / math.Sqrt(freedom*math.Pi) * math.Exp(-(freedom+1)/2*math.Log1p(t*t/freedom))
}

// gammaRatio returns Γ(a+½) ÷ Γ(a).
func gammaRatio(a float64) float64 {
	if a < 100 {
		return math.Gamma(a+0.5) / math.Gamma(a)
	}
	// Γ overflows at 172, and a difference of its logarithms loses digits. This is Stirling's series.
	return math.Sqrt(a) * math.Exp(-1/(8*a)+1/(192*a*a*a)-1/(640*a*a*a*a*a))
}

// tailOfT returns the probability that Student's t exceeds t, given its density there.
// That is half the incomplete beta function I(x; a, ½), whose continued fraction is
// evaluated here by Lentz's method.
func tailOfT(t, freedom, density float64) float64 {
	a := freedom / 2
	x := freedom / (freedom + t*t)
	fraction, c, d := 1.0, 1.0, 0.0
	for m := 0.0; m < 500; m++ {
		before := fraction
		odd := -(a + m) * (a + m + 0.5) * x / ((a + 2*m) * (a + 2*m + 1))
		even := -(m + 1) * (m + 0.5) * x / ((a + 2*m + 1) * (a + 2*m + 2))
		for _, term := range [...]float64{odd, even} {
			c = 1 + term/c
			d = 1 / (1 + term*d)
			fraction *= c * d
		}
		if math.Abs(fraction/before-1) < 3e-16 {
			break
		}
	}
	return density * t / freedom / fraction
}
