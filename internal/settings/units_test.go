package settings

import (
	"math"
	"testing"
)

// Whatever a unit's parser takes is finite, and is read again as it is written back.
func FuzzUnits(f *testing.F) {
	for _, seed := range []string{"30%", "0.3", "99.9 %", "100/s", "6000/min", "5/10s", "100 rps", "1h30m", "2 min", "1.5e3", "1_000", "1,5", "0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := ParseDuration(text); err == nil {
			// The parser counts in floating point, which past 100 days is coarser than a nanosecond.
			if back, err := ParseDuration(FormatDuration(d)); err != nil || (back-d).Abs() > d.Abs()>>50 {
				t.Errorf("%q is the duration %v, and comes back as %v: %v", text, d, back, err)
			}
		}
		for _, unit := range []struct {
			parse  func(string) (float64, error)
			format func(float64) string
		}{{ParseRate, FormatRate}, {ParseShare, FormatShare}, {ParseNumber, formatNumber}} {
			x, err := unit.parse(text)
			if err != nil {
				continue
			}
			if back, err := unit.parse(unit.format(x)); math.IsNaN(x) || math.IsInf(x, 0) || err != nil || back != x {
				t.Errorf("%q is %v, and comes back from %.40q as %v: %v", text, x, unit.format(x), back, err)
			}
		}
	})
}
