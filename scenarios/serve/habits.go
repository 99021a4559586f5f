package serve

import (
	"fmt"
	"time"

	"github.com/herdlab/herdlab/report/render"
)

const (
	// A retry that follows its failure within atOnce has not backed off.
	atOnce = 20 * time.Millisecond
	// A habit takes at least fewest cases.
	fewest = 10
)

// habits counts the retries that show an app to lack backoff or a deadline. Its
// settings cannot be seen, so only they can tell.
type habits struct {
	deadline                  time.Duration
	retries, instant, overdue int64
}

// see looks at an attempt before it is sent. One that follows no failure, or
// comes after its call has ended, is no retry.
func (h *habits) see(c *call, a *attempt) {
	if c.open > 0 || c.ended || c.answer.Open() || c.answer.OK() {
		return
	}
	if h.retries++; a.arrived-c.at < atOnce {
		h.instant++
	}
	if a.arrived-c.due > h.deadline {
		h.overdue++
	}
}

func (h *habits) notes() (notes []string) {
	if h.instant >= fewest && 2*h.instant > h.retries {
		notes = append(notes, fmt.Sprintf("The app retried at once: %s of its %s retries came within %s of the failure. Give it backoff with jitter.",
			render.Count(h.instant), render.Count(h.retries), render.Duration(atOnce)))
	}
	if h.overdue >= fewest {
		notes = append(notes, fmt.Sprintf("The app went on retrying after the deadline of %s: %s of its %s retries could no longer help. Put a timeout round its retries.",
			render.Duration(h.deadline), render.Count(h.overdue), render.Count(h.retries)))
	}
	return notes
}
