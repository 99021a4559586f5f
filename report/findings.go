package report

import (
	"fmt"
	"time"

	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/results"
)

// Finding is one thing that was seen to go wrong with one strategy.
type Finding struct {
	Strategy string              `json:"strategy"`
	Kind     results.FindingKind `json:"kind"`
	Title    string              `json:"title"`
	// Count is a total over seeds, of what Sentence says.
	Count    int64  `json:"count"`
	Sentence string `json:"sentence"`
	// Example is nil if no one call could be shown.
	Example *Story `json:"example,omitempty"`
	Fix     string `json:"fix"`
}

// Findings returns what went wrong in a run, by strategy and then gravest first.
func Findings(run *results.Run) []Finding {
	var findings []Finding
	for _, s := range run.Strategies {
		total := s.Total()
		for _, kind := range findingKinds {
			var e results.Evidence
			if found := s.Found(kind.kind); found != nil {
				e = *found
			}
			if kind.kind == results.DuplicateWrites {
				// The provider also counts the commits that came after their call had ended.
				e.Count = max(e.Count, total.Duplicates)
			}
			if e.Count == 0 {
				continue
			}
			f := Finding{
				Strategy: s.Name, Kind: kind.kind, Title: kind.title, Count: e.Count, Fix: kind.fix,
				Sentence: kind.tell(findingFacts{e, &run.Scenario, total.Calls, len(s.Trials)}),
			}
			if e.Example != nil {
				f.Example = new(Tell(e.Example, e.Attempt))
			}
			findings = append(findings, f)
		}
	}
	return findings
}

// UsualFix returns the usual fix for a kind of finding.
func UsualFix(kind results.FindingKind) string {
	for _, k := range findingKinds {
		if k.kind == kind {
			return k.fix
		}
	}
	return ""
}

type findingFacts struct {
	results.Evidence
	scenario *results.Scenario
	calls    int64
	seeds    int
}

func (f findingFacts) ofCalls() string {
	if f.calls < f.Count {
		return render.Plural(f.Count, "call")
	}
	return render.Count(f.Count) + " of " + render.Plural(f.calls, "call")
}

func (f findingFacts) overSeeds(noun string) string {
	if f.seeds == 1 {
		return render.Plural(f.Count, noun)
	}
	return fmt.Sprintf("%s in %d seeds", render.Plural(f.Count, noun), f.seeds)
}

// aftermath tells how things stood long after the disturbance.
func (f findingFacts) aftermath() string {
	_, to, _ := f.scenario.Disturbance()
	text := fmt.Sprintf("Success was %.0f%% before the trouble, and still %.0f%% from %s after it ended",
		100*f.Normal, 100*f.Size, storySeconds((f.At - to).Round(100*time.Millisecond)))
	if f.seeds > 1 {
		text += fmt.Sprintf(" (%d of %d seeds)", f.Count, f.seeds)
	}
	return text + "."
}

var findingKinds = []struct {
	kind       results.FindingKind
	title, fix string
	tell       func(findingFacts) string
}{
	{
		results.Collapse, "A collapse that outlasts its cause",
		"Send less while the provider is behind: add a retry budget or a breaker, and bound the provider's queue. Backoff and jitter only delay the extra load.",
		findingFacts.aftermath,
	},
	{
		results.DuplicateWrites, "Duplicate writes",
		"Give each write one idempotency key that the provider honours, and send it with every attempt. Without a key, do not resend a write that may have taken effect.",
		func(f findingFacts) string {
			return fmt.Sprintf("A write that had already taken effect did so again, %s.", f.overSeeds("time"))
		},
	},
	{
		results.ChangedKeys, "Changed idempotency keys",
		"Make the key once for each call, outside the retry loop.",
		func(f findingFacts) string {
			return f.ofCalls() + " changed the idempotency key between attempts, so the provider took the retry for a new write."
		},
	},
	{
		results.StuckBreaker, "A breaker that never closes",
		"Keep the open time short, give each probe a timeout, and free the probe's place when it is cancelled.",
		func(f findingFacts) string {
			return f.aftermath() + " The client was turning calls away and sending almost nothing."
		},
	},
	{
		results.Waves, "Synchronised waves",
		"Add jitter to every wait, on top of Retry-After too, and make it wide enough for the provider to absorb the retries.",
		func(f findingFacts) string {
			perSecond := float64(time.Second / results.PeakWindow)
			at := storySeconds(f.At)
			if f.At >= 10*time.Minute {
				at = settings.FormatDuration(f.At)
			}
			return fmt.Sprintf("Retries came back together, in %s. The one at %s reached %s, against a mean of %s for new calls.",
				f.overSeeds("wave"), at, render.Rate(f.Size*perSecond), render.Rate(f.Normal*perSecond))
		},
	},
	{
		results.StackedRetries, "Stacked retries",
		"Retry in one place only. Turn off the retries of the inner client or SDK, or remove the outer loop.",
		func(f findingFacts) string {
			return f.ofCalls() + " ran one retry loop inside another, which multiplies their attempts."
		},
	},
	{
		results.HalfOpenFlood, "A breaker that admits everyone when half-open",
		"Let only a few probes through after the open time, and refuse other calls until they have succeeded.",
		func(f findingFacts) string {
			return fmt.Sprintf("After refusing calls, the client let everything through at once, %s. At %s it sent %.0f attempts before the first had an answer.",
				f.overSeeds("time"), storySeconds(f.At), f.Size)
		},
	},
	{
		results.InstantRetries, "Retries with no wait",
		"Back off before each retry, with jitter. A provider that has just failed is seldom well a moment later.",
		func(f findingFacts) string {
			return fmt.Sprintf("%s retried at once, within %s of an error response.", f.ofCalls(), render.Duration(recorder.AtOnce))
		},
	},
	{
		results.OverdueRetries, "Retries after the deadline",
		"Put one timeout round all of a call's attempts and waits, no longer than its deadline.",
		func(f findingFacts) string {
			return fmt.Sprintf("%s went on retrying after the deadline of %s, when no answer could help.", f.ofCalls(), render.Duration(f.scenario.Deadline))
		},
	},
	{
		results.EarlyRetries, "Early retries",
		"Wait at least as long as Retry-After asks. Add jitter on top of it, never around it, and let no cap shorten it.",
		func(f findingFacts) string {
			return f.ofCalls() + " retried before the time that Retry-After had asked for."
		},
	},
	{
		results.PermanentRetries, "Retried permanent errors",
		"Retry only 408, 429, 5xx, timeouts and broken connections. Give any other 4xx to the caller at once.",
		func(f findingFacts) string {
			return f.ofCalls() + " retried a 400, 401, 403, 404 or 422, which the same request will get again."
		},
	},
}
