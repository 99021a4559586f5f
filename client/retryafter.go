package client

import (
	"slices"
	"time"

	"github.com/herdlab/herdlab/internal/settings"
)

// RetryAfter is how a retry layer treats the provider's Retry-After. Anything but
// the defaults is mainly for imitating other clients.
type RetryAfter struct {
	Mode       string   `yaml:"mode" short:"true" enum:"respect,ignore,replace,at-least,add,jittered" doc:"With h the Retry-After: respect waits at least h and then adds the jitter; replace waits exactly h; at-least waits the longer of h and the layer's own wait; add waits both; jittered applies the jitter to h, and so can come early."`
	Forms      []string `yaml:"forms" enum:"seconds,fraction,date,old-date,ms,zero,reset" doc:"The forms that are read: all but zero and reset by default. With zero, a 0 or a past date counts as a wait. With reset, a used-up quota's reset time stands in for a missing Retry-After."`
	Statuses   []int    `yaml:"statuses" doc:"The statuses on which it is read; all by default."`
	TooLong    string   `yaml:"too_long" enum:"give-up,clamp,ignore,at-once" doc:"What to do when it exceeds max_retry_after: give up, wait that maximum, use the layer's own wait, or retry at once."`
	Unreadable string   `yaml:"unreadable" enum:"ignore,give-up" doc:"What to do when it is garbled, or in a form that is not read."`

	origin
}

// SetDefaults respects every readable Retry-After.
func (c *RetryAfter) SetDefaults() {
	*c = RetryAfter{origin: fromDefaults, Mode: "respect", TooLong: "give-up", Unreadable: "ignore"}
}

// Validate checks the statuses.
func (c *RetryAfter) Validate() error {
	for _, s := range c.Statuses {
		if s < 400 || s > 599 {
			return settings.Errorf("statuses", "%d is not a status from 400 to 599", s)
		}
	}
	return nil
}

var formWords = [...]string{
	HintSeconds: "seconds", HintFraction: "fraction", HintDate: "date", HintOldDate: "old-date", HintMillis: "ms",
}

func (r *Reply) hintForm() HintForm {
	if r.Hint == NoHint && r.RetryAfter > 0 {
		return HintSeconds
	}
	return r.Hint
}

func (c *RetryAfter) reads(form HintForm) bool {
	return form != NoHint && form < HintUnreadable && (len(c.Forms) == 0 || slices.Contains(c.Forms, formWords[form]))
}

// read returns the wait that r asks for, if it asks for one that this layer can
// read, and whether it holds a Retry-After that the layer cannot read.
func (c *RetryAfter) read(r *Reply) (hint time.Duration, given, unreadable bool) {
	if c.Mode == "ignore" || len(c.Statuses) > 0 && !slices.Contains(c.Statuses, r.Status) {
		return 0, false, false
	}
	form := r.hintForm()
	if c.reads(form) {
		return max(r.RetryAfter, 0), r.RetryAfter > 0 || slices.Contains(c.Forms, "zero"), false
	}
	if r.HasQuota && r.Remaining == 0 && r.Reset > 0 && slices.Contains(c.Forms, "reset") {
		return r.Reset, true, false
	}
	return 0, false, form != NoHint && form != HintMillis
}

// withHint joins the layer's own wait with the one that r asks for, or says why
// the layer gives up.
func (c *Retry) withHint(f *Frame, own pause, r *Reply) (p pause, giveUp string) {
	h, given, unreadable := c.RetryAfter.read(r)
	if unreadable && c.RetryAfter.Unreadable == "give-up" {
		return own, "Retry-After is unreadable"
	}
	if !given {
		return own, ""
	}
	if h > c.MaxRetryAfter || h == Never { // Never stands for more than a Duration holds
		switch c.RetryAfter.TooLong {
		case "clamp":
			h = c.MaxRetryAfter
		case "ignore":
			return own, ""
		case "at-once":
			return pause{}, ""
		default:
			return own, "Retry-After is longer than max_retry_after"
		}
	}
	switch c.RetryAfter.Mode {
	case "replace":
		return pause{hint: h}, ""
	case "at-least":
		if h < own.total() {
			return own, ""
		}
		return pause{hint: h}, ""
	case "add":
		return pause{hint: h, backoff: own.backoff, jitter: own.jitter}, ""
	case "jittered":
		p = c.jittered(f, h)
		return pause{hint: p.backoff, jitter: p.jitter}, ""
	}
	if h < own.backoff {
		return own, ""
	}
	return pause{hint: h, jitter: own.jitter}, ""
}

func (c *RetryAfter) describe(text *phrases) {
	text.addIf(c.Mode == "ignore", "ignoring Retry-After")
	text.addIf(c.Mode == "replace", "or exactly Retry-After")
	text.addIf(c.Mode == "at-least", "or Retry-After if longer")
	text.addIf(c.Mode == "add", "plus Retry-After")
	text.addIf(c.Mode == "jittered", "or Retry-After with that jitter")
}
