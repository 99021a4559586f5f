package report

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

// Story is one call told as a timeline.
type Story struct {
	// Title sums it up, such as "call 12 of seed 1: ok after 1.44 s and 2 attempts".
	Title string `json:"title"`
	Steps []Step `json:"steps"`
}

// Step is one thing that happened to a call.
type Step struct {
	// At is in seconds since the scenario's start.
	At float64 `json:"at"`
	// Kind is "arrive", "send", "answer", "end" or a results.DecisionKind.
	Kind string `json:"kind"`
	Text string `json:"text"`
	// Marked picks out the step that a finding is about.
	Marked bool `json:"marked,omitempty"`
}

// Time writes At to the millisecond, so that the times of a story line up.
func (s Step) Time() string { return strconv.FormatFloat(s.At, 'f', 3, 64) + " s" }

// Lines returns the steps as aligned lines of text, without the title.
func (s Story) Lines() []string {
	var lines []string
	for _, step := range s.Steps {
		line := fmt.Sprintf("%*s  %s", len(s.Steps[len(s.Steps)-1].Time()), step.Time(), step.Text)
		if step.Marked {
			line += "  <--"
		}
		lines = append(lines, line)
	}
	return lines
}

// Tell tells a call's story. The attempt with the number mark, if any, is marked.
func Tell(t *results.Trace, mark int) Story {
	b := storyBuilder{trace: t, mark: mark, decisions: t.Decisions}
	arrival := "the call arrives"
	if t.Write {
		arrival += ": a write"
	}
	b.add(t.Arrived, "arrive", arrival)
	for i := range t.Attempts {
		b.addAttempt(i)
	}
	if omitted := t.Sent - len(t.Attempts); omitted > 0 && len(b.steps) > 1 {
		last := b.steps[len(b.steps)-1]
		b.steps = append(b.steps, Step{At: last.At, Kind: "send", Text: render.Plural(omitted, "more attempt") + " followed"})
	}
	b.addDecisions(math.MaxInt64)
	ending := fmt.Sprintf("%s after %s", t.Outcome, render.ToMillisecond(t.Ended-t.Arrived))
	b.add(t.Ended, "end", ending+outcomeMeanings[t.Outcome])

	slices.SortStableFunc(b.steps, func(x, y Step) int { return cmp.Compare(x.At, y.At) })
	title := fmt.Sprintf("call %d of seed %d: %s and %s", t.Number, t.Seed, ending, render.Plural(t.Sent, "attempt"))
	return Story{Title: title, Steps: b.steps}
}

var outcomeMeanings = results.PerOutcome[string]{
	results.Late:       ": a real answer, but past the deadline",
	results.Degraded:   ": a fallback or stale answer",
	results.Rejected:   ": refused by the client's own layers",
	results.Unfinished: ": still in progress when the run ended",
	results.NotSent:    ": the harness could not send it",
}

// storyBuilder lists steps in the order of cause and effect, which a stable sort by
// time keeps among those of one instant.
type storyBuilder struct {
	trace     *results.Trace
	mark      int
	decisions []results.Decision // those not yet added
	steps     []Step
}

func (b *storyBuilder) add(at time.Duration, kind, text string) {
	b.steps = append(b.steps, Step{At: at.Seconds(), Kind: kind, Text: text})
}

func (b *storyBuilder) addAttempt(i int) {
	t := b.trace
	a := &t.Attempts[i]
	b.addDecisions(a.Sent)
	if len(t.Decisions) == 0 && i > 0 {
		if before := &t.Attempts[i-1]; !before.Open() && before.Ended <= a.Sent {
			b.add(before.Ended, string(results.Waited), "waited "+render.ToMillisecond(a.Sent-before.Ended))
		}
	}
	text := fmt.Sprintf("attempt %d sent", i+1)
	repeats := slices.ContainsFunc(t.Attempts[:i], func(earlier results.Attempt) bool { return earlier.Step == a.Step })
	if a.Step > 0 {
		text += fmt.Sprintf(" for the call's request %d", a.Step+1)
	}
	if a.Key != 0 {
		first := slices.IndexFunc(t.Attempts, func(other results.Attempt) bool { return other.Key == a.Key })
		switch {
		case !repeats && first == i:
			text += " with an idempotency key"
		case first == i:
			text += " with a new key"
		default:
			text += " with the same key"
		}
	} else if t.Write && repeats {
		text += " with no idempotency key"
	}
	if by := recorder.Earliness(t, i+1); a.Early && by >= time.Millisecond {
		text += ", " + render.ToMillisecond(by) + " before Retry-After allows"
	}
	b.add(a.Sent, "send", text)
	b.steps[len(b.steps)-1].Marked = i+1 == b.mark
	if !a.Open() {
		b.add(a.Ended, "answer", fmt.Sprintf("attempt %d %s", i+1, describeAnswer(a)))
	}
}

func describeAnswer(a *results.Attempt) string {
	var text string
	switch a.Failure {
	case results.TimedOut:
		text = "had no answer in " + render.ToMillisecond(a.Ended-a.Sent)
	case results.Refused:
		text = "could not connect"
	case results.Broken:
		text = "lost its connection"
	case results.Cancelled:
		text = "was cancelled"
	default:
		text = strings.TrimSpace(fmt.Sprintf("got %d %s", a.Status, http.StatusText(a.Status)))
	}
	if a.Hinted {
		text += ", Retry-After " + render.ToMillisecond(a.RetryAfter)
	}
	if a.Committed {
		text += "; the write took effect"
	}
	return text
}

// addDecisions adds the decisions that were made up to a time, and removes them from b.decisions.
func (b *storyBuilder) addDecisions(until time.Duration) {
	for len(b.decisions) > 0 && b.decisions[0].At <= until {
		d := b.decisions[0]
		b.decisions = b.decisions[1:]
		e := client.Event{
			Kind: client.EventWait, Layer: d.Layer, Reason: d.Reason,
			Wait: d.Wait, Hint: d.Hint, Jitter: d.Jitter, Backoff: d.Wait - d.Hint - d.Jitter,
		}
		// A decision is saved under the name of its event's kind.
		for e.Kind < client.EventNote && e.Kind.String() != string(d.Kind) {
			e.Kind++
		}
		b.add(d.At, string(d.Kind), e.String())
	}
}
