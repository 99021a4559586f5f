package fakeprovider

// Stall holds attempts until it ends, when they all arrive together.
const Stall Kind = "stall"

var stall = faultKind{
	name: Stall,
	describe: func(f *Fault, _ *Config) string {
		if f.endless() {
			return "are held for ever"
		}
		return "are held, and then arrive together"
	},
	phase: holdsArrival,
	apply: func(p *Provider, a *Attempt, f *fault) {
		if a.Report.Abandoned && (p.cfg.DropAbandoned || f.until == Never) {
			p.finish(a)
		} else {
			p.held.add(a, stalled, f.until)
		}
	},
}
