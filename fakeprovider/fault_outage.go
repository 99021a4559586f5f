package fakeprovider

// Outage makes attempts fail at once, in the way that Mode says: by default with 503.
const Outage Kind = "outage"

var outage = faultKind{
	name: Outage,
	keys: []string{"mode", "status", "retry_after"},
	check: func(f *Fault) error {
		if err := outageEnding(f).check(f); err != nil || !f.ClosesPort() {
			return err
		}
		what := "mode: " + string(f.Mode) + ", where the provider sees no attempt to choose from"
		return refuseKeys(f, what, "share", "only", "first", "after")
	},
	label: func(f *Fault) string {
		if mode := outageEnding(f).mode; mode != AsStatus {
			return "outage (" + string(mode) + ")"
		}
		return "outage"
	},
	describe: func(f *Fault, c *Config) string {
		if f.endless() {
			return outageEnding(f).describe(c, unknownWaitText)
		}
		return outageEnding(f).describe(c, "a Retry-After that points at the end")
	},
	phase: replacesService, // unless it closes the port, which no attempt gets past
	apply: func(p *Provider, a *Attempt, f *fault) {
		wait := unknownWait
		if f.until != Never {
			wait = f.until - p.now
		}
		p.fail(a, outageEnding(&f.Fault), wait)
	},
}

func outageEnding(f *Fault) ending { return f.ending(AsStatus, statusUnavailable) }
