package fakeprovider

import (
	"math"
	"time"

	"github.com/herdlab/herdlab/internal/luck"
)

// Dist names a distribution of durations.
type Dist string

// The distributions. Normal is folded at zero: a draw is its absolute value.
const (
	Fixed       Dist = "fixed"
	Exponential Dist = "exponential"
	Lognormal   Dist = "lognormal"
	Normal      Dist = "normal"
	Uniform     Dist = "uniform"
)

// Delay is a distribution of durations. Delay{Mean: d} is always d.
type Delay struct {
	Dist Dist          `yaml:"dist" enum:"fixed,exponential,lognormal,normal,uniform" doc:"The distribution."`
	Mean time.Duration `yaml:"mean" short:"true" max:"24h" doc:"The value of fixed, or the mean of exponential and normal."`
	SD   time.Duration `yaml:"sd" max:"24h" doc:"The standard deviation of normal. A negative draw counts as its absolute value."`
	P50  time.Duration `yaml:"p50" max:"24h" doc:"The median of lognormal."`
	P99  time.Duration `yaml:"p99" max:"24h" doc:"The 99th percentile of lognormal."`
	Min  time.Duration `yaml:"min" max:"24h" doc:"The lower end of uniform."`
	Max  time.Duration `yaml:"max" max:"24h" doc:"The upper end of uniform."`
}

// SetDefaults makes d a fixed delay of zero.
func (d *Delay) SetDefaults() { *d = Delay{Dist: Fixed} }

// z99 is the 99th percentile of the standard normal distribution.
const z99 = 2.3263478740408408

// longest caps every computed duration, so that sums of them cannot overflow.
const longest = 20 * 365 * 24 * time.Hour

func duration(nanoseconds float64) time.Duration {
	if nanoseconds >= float64(longest) {
		return longest
	}
	return time.Duration(nanoseconds)
}

func (d *Delay) fixed() bool { return d.Dist == Fixed || d.Dist == "" }

func (d *Delay) sigma() float64 { return math.Log(float64(d.P99)/float64(d.P50)) / z99 }

// Average returns the mean of the draws.
func (d *Delay) Average() time.Duration {
	switch {
	case d.Dist == Lognormal:
		sigma := d.sigma()
		return duration(float64(d.P50) * math.Exp(sigma*sigma/2))
	case d.Dist == Uniform:
		return (d.Min + d.Max) / 2
	case d.Dist == Normal && d.SD > 0:
		z := float64(d.Mean) / float64(d.SD)
		return duration(float64(d.SD)*math.Sqrt(2/math.Pi)*math.Exp(-z*z/2) + float64(d.Mean)*math.Erf(z/math.Sqrt2))
	}
	return d.Mean
}

// Draw returns the duration that the given random bits pick.
func (d *Delay) Draw(bits uint64) time.Duration {
	s := newSampler(*d)
	return s.draw(luck.Source(bits))
}

// sampler is a Delay with what every draw needs worked out beforehand.
type sampler struct {
	Delay
	constant bool
	spread   float64 // sigma of a lognormal
}

func newSampler(d Delay) sampler {
	s := sampler{Delay: d, constant: d.fixed()}
	if d.Dist == Lognormal {
		s.spread = d.sigma()
	}
	return s
}

func (s *sampler) draw(src luck.Source) time.Duration {
	switch s.Dist {
	case Exponential:
		return duration(float64(s.Mean) * src.Exp())
	case Lognormal:
		return duration(float64(s.P50) * math.Exp(s.spread*src.Norm()))
	case Normal:
		return duration(math.Abs(float64(s.Mean) + float64(s.SD)*src.Norm()))
	case Uniform:
		return s.Min + duration(float64(s.Max-s.Min)*src.Float64())
	default:
		return s.Mean
	}
}
