package fakeprovider

import (
	"cmp"
	"strings"

	"github.com/herdlab/herdlab/internal/settings"
)

// Slowdown makes service take Factor times as long, plus Extra.
const Slowdown Kind = "slowdown"

var slowdown = faultKind{
	name: Slowdown,
	keys: []string{"factor", "extra"},
	check: func(f *Fault) error {
		if f.Factor == 0 && f.Extra == nil {
			return settings.Errorf("factor", "a slowdown needs a factor, such as 10, or an extra time, such as 2s")
		}
		return nil
	},
	describe: func(f *Fault, _ *Config) string {
		var how []string
		if f.Factor != 0 {
			how = append(how, formatNumber(f.Factor)+" times as long")
		}
		if f.Extra != nil {
			how = append(how, "an extra "+f.Extra.describe())
		}
		return "take " + strings.Join(how, " and ")
	},
	phase: changesService,
	apply: func(_ *Provider, a *Attempt, f *fault) {
		a.serviceFactor = cmp.Or(a.serviceFactor, 1) * cmp.Or(f.Factor, 1)
		if f.Extra != nil {
			a.serviceExtra = min(a.serviceExtra+a.draw(f.Extra, f.purpose+1), maxDuration)
		}
	},
}
