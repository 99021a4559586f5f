package fakeprovider

import (
	"strconv"

	"github.com/herdlab/herdlab/internal/settings"
)

// Status answers attempts with the fault's Status at once.
const Status Kind = "status"

var statusFault = faultKind{
	name: Status,
	keys: []string{"status", "retry_after"},
	check: func(f *Fault) error {
		if f.Status == 0 {
			return settings.Errorf("status", "kind: status needs a status, such as 429")
		}
		return nil
	},
	label:    func(f *Fault) string { return strconv.Itoa(f.Status) },
	describe: func(f *Fault, c *Config) string { return statusEnding(f).describe(c, unknownWaitText) },
	phase:    replacesService,
	apply:    func(p *Provider, a *Attempt, f *fault) { p.fail(a, statusEnding(&f.Fault), unknownWait) },
}

func statusEnding(f *Fault) ending { return f.ending(AsStatus, statusUnavailable) }
