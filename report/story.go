package report

import (
	"cmp"
	"fmt"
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
	n := narrator{trace: t, mark: mark}
	n.add(t.Arrived, "arrive", map[bool]string{false: "the call arrives", true: "the call arrives: a write"}[t.Write])
	for i := range t.Attempts {
		n.tellAttempt(i)
	}
	if untold := t.Sent - len(t.Attempts); untold > 0 && len(n.steps) > 1 {
		n.add(n.steps[len(n.steps)-1].at, "send", render.Plural(untold, "more attempt")+" followed")
	}
	n.tellDecisions(func(*results.Decision) bool { return true })
	ending := fmt.Sprintf("%s after %s", t.Outcome, storySeconds(t.Ended-t.Arrived))
	n.add(t.Ended, "end", ending+outcomeMeanings[t.Outcome])

	slices.SortStableFunc(n.steps, func(a, b timedStep) int { return cmp.Compare(a.at, b.at) })
	story := Story{Title: fmt.Sprintf("call %d of seed %d: %s and %s", t.Number, t.Seed, ending, render.Plural(t.Sent, "attempt"))}
	for _, step := range n.steps {
		story.Steps = append(story.Steps, step.Step)
	}
	return story
}

var outcomeMeanings = results.PerOutcome[string]{
	results.Late:       ": a real answer, but past the deadline",
	results.Degraded:   ": a fallback or stale answer",
	results.Rejected:   ": refused by the client's own layers",
	results.Unfinished: ": still in progress when the run ended",
	results.NotSent:    ": the harness could not send it",
}

// narrator lists steps in the order of cause and effect, which a stable sort by
// time keeps among those of one instant.
type narrator struct {
	trace *results.Trace
	mark  int
	told  int // decisions
	steps []timedStep
}

type timedStep struct {
	Step
	at time.Duration
}

func (n *narrator) add(at time.Duration, kind, text string) {
	n.steps = append(n.steps, timedStep{Step{At: at.Seconds(), Kind: kind, Text: text}, at})
}

func (n *narrator) tellAttempt(i int) {
	t, a := n.trace, &n.trace.Attempts[i]
	n.tellDecisions(func(d *results.Decision) bool { return d.At <= a.Sent })
	if len(t.Decisions) == 0 && i > 0 {
		if before := &t.Attempts[i-1]; !before.Open() && before.Ended <= a.Sent {
			n.add(before.Ended, string(results.Waited), "waited "+storySeconds(a.Sent-before.Ended))
		}
	}
	text := fmt.Sprintf("attempt %d sent", i+1)
	if a.Key != 0 {
		first := slices.IndexFunc(t.Attempts, func(b results.Attempt) bool { return b.Key == a.Key })
		switch {
		case i == 0:
			text += " with an idempotency key"
		case first == i:
			text += " with a new key"
		default:
			text += " with the same key"
		}
	} else if t.Write && i > 0 {
		text += " with no idempotency key"
	}
	if by := recorder.Earliness(t, i+1); a.Early && by >= time.Millisecond {
		text += ", " + storySeconds(by) + " before Retry-After allows"
	}
	n.add(a.Sent, "send", text)
	n.steps[len(n.steps)-1].Marked = i+1 == n.mark
	if !a.Open() {
		n.add(a.Ended, "answer", fmt.Sprintf("attempt %d %s", i+1, tellAnswer(a)))
	}
}

func tellAnswer(a *results.Attempt) string {
	text := map[results.Failure]string{
		results.TimedOut:  "had no answer in " + storySeconds(a.Ended-a.Sent),
		results.Refused:   "could not connect",
		results.Broken:    "lost its connection",
		results.Cancelled: "was cancelled",
	}[a.Failure]
	if text == "" {
		text = strings.TrimSpace(fmt.Sprintf("got %d %s", a.Status, http.StatusText(a.Status)))
	}
	if a.Hinted {
		text += ", Retry-After " + storySeconds(a.RetryAfter)
	}
	if a.Committed {
		text += "; the write took effect"
	}
	return text
}

func (n *narrator) tellDecisions(while func(*results.Decision) bool) {
	for all := n.trace.Decisions; n.told < len(all) && while(&all[n.told]); n.told++ {
		d := &all[n.told]
		e := client.Event{
			Kind: client.EventWait, Layer: d.Layer, Reason: d.Reason,
			Wait: d.Wait, Hint: d.Hint, Jitter: d.Jitter, Backoff: d.Wait - d.Hint - d.Jitter,
		}
		for e.Kind < client.EventNote && e.Kind.String() != string(d.Kind) {
			e.Kind++
		}
		n.add(d.At, string(d.Kind), e.String())
	}
}

func storySeconds(d time.Duration) string {
	return strconv.FormatFloat(float64(d.Round(time.Millisecond).Milliseconds())/1000, 'f', -1, 64) + " s"
}
