package fakeprovider

// Truncate does the work, and closes the connection half-way through the body.
const Truncate Kind = "truncate"

var truncate = faultKind{
	name:     Truncate,
	describe: func(*Fault, *Config) string { return "get only half of their body" },
	phase:    changesSuccess,
	apply: func(p *Provider, a *Attempt, _ *fault) {
		a.Response.Failure = BodyTruncated
		p.send(a)
	},
}
