package finding

import (
	"fmt"
	"time"

	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/results"
)

// Kinds lists every kind of finding, most serious first.
var Kinds = []Kind{
	{
		Name:     results.Collapse,
		Title:    "A collapse that outlasts its cause",
		Fix:      "Send less while the provider is behind: add a retry budget or a breaker, and bound the provider's queue. Backoff and jitter only delay the extra load.",
		Describe: Facts.lastingLoss,
	},
	{
		Name:  results.DuplicateWrites,
		Title: "Duplicate writes",
		Fix:   "Give each write one idempotency key that the provider honours, and send it with every attempt. Without a key, do not resend a write that may have taken effect.",
		Describe: func(f Facts) string {
			return fmt.Sprintf("A write that had already taken effect did so again, %s.", f.overSeeds("time"))
		},
		// The provider also counts the commits that came after their call had ended.
		atLeast: func(total results.Counts) int64 { return total.Duplicates },
	},
	{
		Name:  results.ChangedKeys,
		Title: "Changed idempotency keys",
		Fix:   "Make the key once for each call, outside the retry loop.",
		Describe: func(f Facts) string {
			return f.ofCalls() + " changed the idempotency key between attempts, so the provider took the retry for a new write."
		},
	},
	{
		Name:  results.StuckBreaker,
		Title: "A breaker that never closes",
		Fix:   "Keep the open time short, give each probe a timeout, and free the probe's place when it is cancelled.",
		Describe: func(f Facts) string {
			return f.lastingLoss() + " The client was turning calls away and sending almost nothing."
		},
	},
	{
		Name:  results.Waves,
		Title: "Synchronised waves",
		Fix:   "Add jitter to every wait, on top of Retry-After too, and make it wide enough for the provider to absorb the retries.",
		Describe: func(f Facts) string {
			perSecond := float64(time.Second / results.PeakWindow)
			at := render.ToMillisecond(f.At)
			if f.At >= 10*time.Minute {
				at = settings.FormatDuration(f.At)
			}
			return fmt.Sprintf("Retries came back together, in %s. The one at %s reached %s, against a mean of %s for new calls.",
				f.overSeeds("wave"), at, render.Rate(f.Size*perSecond), render.Rate(f.Normal*perSecond))
		},
	},
	{
		Name:  results.StackedRetries,
		Title: "Stacked retries",
		Fix:   "Retry in one place only. Turn off the retries of the inner client or SDK, or remove the outer loop.",
		Describe: func(f Facts) string {
			return f.ofCalls() + " ran one retry loop inside another, which multiplies their attempts."
		},
	},
	{
		Name:  results.HalfOpenFlood,
		Title: "A breaker that admits everyone when half-open",
		Fix:   "Let only a few probes through after the open time, and refuse other calls until they have succeeded.",
		Describe: func(f Facts) string {
			return fmt.Sprintf("After refusing calls, the client let everything through at once, %s. At %s it sent %.0f attempts before the first had an answer.",
				f.overSeeds("time"), render.ToMillisecond(f.At), f.Size)
		},
	},
	{
		Name:  results.InstantRetries,
		Title: "Retries with no wait",
		Fix:   "Back off before each retry, with jitter. A provider that has just failed is seldom well a moment later.",
		Describe: func(f Facts) string {
			return fmt.Sprintf("%s retried at once, within %s of an error response.", f.ofCalls(), render.Duration(recorder.AtOnce))
		},
	},
	{
		Name:  results.OverdueRetries,
		Title: "Retries after the deadline",
		Fix:   "Put one timeout round all of a call's attempts and waits, no longer than its deadline.",
		Describe: func(f Facts) string {
			return fmt.Sprintf("%s went on retrying after the deadline of %s, when no answer could help.", f.ofCalls(), render.Duration(f.scenario.Deadline))
		},
	},
	{
		Name:  results.EarlyRetries,
		Title: "Early retries",
		Fix:   "Wait at least as long as Retry-After asks. Add jitter on top of it, never around it, and let no cap shorten it.",
		Describe: func(f Facts) string {
			return f.ofCalls() + " retried before the time that Retry-After had asked for."
		},
	},
	{
		Name:  results.PermanentRetries,
		Title: "Retried permanent errors",
		Fix:   "Retry only 408, 429, 5xx, timeouts and broken connections. Give any other 4xx to the caller at once.",
		Describe: func(f Facts) string {
			return f.ofCalls() + " retried a 400, 401, 403, 404 or 422, which the same request will get again."
		},
	},
}
