package fakeprovider

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/herdlab/herdlab/internal/luck"
	"github.com/herdlab/herdlab/internal/settings"
)

// The values of Delay.Dist. Normal is folded at zero: a draw is its absolute value.
const (
	Fixed       = "fixed"
	Exponential = "exponential"
	Lognormal   = "lognormal"
	Normal      = "normal"
	Uniform     = "uniform"
)

// Delay is a distribution of durations. Delay{Mean: d} is always d.
type Delay struct {
	Dist string        `yaml:"dist" enum:"fixed,exponential,lognormal,normal,uniform" doc:"The distribution."`
	Mean time.Duration `yaml:"mean" short:"true" max:"24h" doc:"The value of fixed, or the mean of exponential and normal."`
	SD   time.Duration `yaml:"sd" max:"24h" doc:"The standard deviation of normal. A negative draw counts as its absolute value."`
	P50  time.Duration `yaml:"p50" max:"24h" doc:"The median of lognormal."`
	P99  time.Duration `yaml:"p99" max:"24h" doc:"The 99th percentile of lognormal."`
	Min  time.Duration `yaml:"min" max:"24h" doc:"The lower end of uniform."`
	Max  time.Duration `yaml:"max" max:"24h" doc:"The upper end of uniform."`
}

// SetDefaults makes d a fixed delay of zero.
func (d *Delay) SetDefaults() { *d = Delay{Dist: Fixed} }

var distKeys = map[string][]string{
	Fixed: {"mean"}, Exponential: {"mean"}, Normal: {"mean", "sd"}, Lognormal: {"p50", "p99"}, Uniform: {"min", "max"},
}

// Validate checks that the distribution has its own parameters and no others.
func (d *Delay) Validate() error {
	dist := cmp.Or(d.Dist, Fixed)
	err := allowKeys(d, "", "dist: "+dist, []string{"mean", "sd", "p50", "p99", "min", "max"}, distKeys[dist])
	switch {
	case err != nil:
		return err
	case dist == Exponential && d.Mean == 0:
		return settings.Errorf("mean", "an exponential distribution needs a mean above zero")
	case dist == Normal && d.Mean == 0 && d.SD == 0:
		return settings.Errorf("mean", "a normal distribution needs mean and sd")
	case dist == Lognormal && (d.P50 == 0 || d.P99 == 0):
		return settings.Errorf("p50", "a lognormal distribution needs p50 and p99 above zero")
	case dist == Lognormal && d.P99 < d.P50:
		return settings.Errorf("p99", "p99 must be at least p50, which is %v", d.P50)
	case dist == Uniform && (d.Max == 0 || d.Max < d.Min):
		return settings.Errorf("max", "a uniform distribution needs a max above zero and no less than min")
	}
	return nil
}

func (d *Delay) describe() string {
	switch d.Dist {
	case Exponential:
		return fmt.Sprintf("%v on average (exponential)", settings.FormatDuration(d.Mean))
	case Lognormal:
		return fmt.Sprintf("%v at the median and %v at p99 (lognormal)", settings.FormatDuration(d.P50), settings.FormatDuration(d.P99))
	case Normal:
		return fmt.Sprintf("%v ± %v (normal)", settings.FormatDuration(d.Mean), settings.FormatDuration(d.SD))
	case Uniform:
		return fmt.Sprintf("%v to %v (uniform)", settings.FormatDuration(d.Min), settings.FormatDuration(d.Max))
	default:
		return settings.FormatDuration(d.Mean)
	}
}

// z99 is the 99th percentile of the standard normal distribution.
const z99 = 2.3263478740408408

// maxDuration caps every computed duration, so that sums of them cannot overflow.
const maxDuration = 20 * 365 * 24 * time.Hour

func cappedDuration(nanoseconds float64) time.Duration {
	if nanoseconds >= float64(maxDuration) {
		return maxDuration
	}
	return time.Duration(nanoseconds)
}

func (d *Delay) sigma() float64 { return math.Log(float64(d.P99)/float64(d.P50)) / z99 }

// Average returns the mean of the draws.
func (d *Delay) Average() time.Duration {
	switch {
	case d.Dist == Lognormal:
		sigma := d.sigma()
		return cappedDuration(float64(d.P50) * math.Exp(sigma*sigma/2))
	case d.Dist == Uniform:
		return (d.Min + d.Max) / 2
	case d.Dist == Normal && d.SD > 0:
		z := float64(d.Mean) / float64(d.SD)
		return cappedDuration(float64(d.SD)*math.Sqrt(2/math.Pi)*math.Exp(-z*z/2) + float64(d.Mean)*math.Erf(z/math.Sqrt2))
	}
	return d.Mean
}

func (d *Delay) isFixed() bool { return cmp.Or(d.Dist, Fixed) == Fixed }

// Draw returns the duration that the given random bits pick.
func (d *Delay) Draw(bits uint64) time.Duration {
	src := luck.Source(bits)
	switch d.Dist {
	case Exponential:
		return cappedDuration(float64(d.Mean) * src.Exp())
	case Lognormal:
		return cappedDuration(float64(d.P50) * math.Exp(d.sigma()*src.Norm()))
	case Normal:
		return cappedDuration(math.Abs(float64(d.Mean) + float64(d.SD)*src.Norm()))
	case Uniform:
		return d.Min + cappedDuration(float64(d.Max-d.Min)*src.Float64())
	default:
		return d.Mean
	}
}
