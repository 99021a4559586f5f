package fakeprovider

import "github.com/herdlab/herdlab/internal/settings"

// Dribble does the work and sends the headers, but the body takes Over to arrive.
const Dribble Kind = "dribble"

var dribble = faultKind{
	name: Dribble,
	keys: []string{"over"},
	check: func(f *Fault) error {
		if f.Over == 0 {
			return settings.Errorf("over", "a dribble needs over, the time that the body takes, such as 5s")
		}
		return nil
	},
	describe: func(f *Fault, _ *Config) string { return "get their body over " + settings.FormatDuration(f.Over) },
	phase:    changesSuccess,
	apply: func(p *Provider, a *Attempt, f *fault) {
		a.Response.BodyTime = f.Over
		p.send(a)
	},
}
