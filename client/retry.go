package client

import (
	"time"

	"github.com/herdlab/herdlab/internal/settings"
)

// Unlimited stands for no limit in a count, such as [Retry.Attempts].
const Unlimited = -1

// Retry tries again after a failure.
type Retry struct {
	Attempts      int             `yaml:"attempts" short:"true" min:"1" words:"unlimited=-1" doc:"The most attempts, including the first."`
	Base          time.Duration   `yaml:"base" doc:"The wait before the first retry, before jitter."`
	Cap           time.Duration   `yaml:"cap" words:"none=9223372036854775807" doc:"The most that a growing wait can reach. It never shortens a Retry-After."`
	Backoff       string          `yaml:"backoff" enum:"exponential,linear,constant" doc:"How the wait grows from base."`
	Multiplier    float64         `yaml:"multiplier" min:"1" doc:"The factor by which an exponential wait grows."`
	Waits         []time.Duration `yaml:"waits" doc:"The waits one by one, in place of base, cap and backoff. The last repeats."`
	Jitter        string          `yaml:"jitter" enum:"full,none,equal,decorrelated,proportional,downward,additive,polly" doc:"How each wait is made random."`
	Spread        float64         `yaml:"spread" unit:"share" doc:"How far proportional jitter moves a wait either way, or downward jitter shortens it."`
	Extra         time.Duration   `yaml:"extra" doc:"The most that additive jitter adds."`
	MinWait       time.Duration   `yaml:"min_wait" doc:"The shortest wait, after jitter."`
	ThrottledBase time.Duration   `yaml:"throttled_base" words:"same=0" doc:"The base to use after a 429."`

	On          []string `yaml:"on" doc:"What to retry: statuses such as 409, or transient (the default), any, 4xx, 5xx, timeout, connect, broken, cut (only a success whose body is cut short), permanent, rejected, retry-after and in-progress."`
	Except      []string `yaml:"except" doc:"What to leave out of on, in the same words."`
	Writes      string   `yaml:"writes" enum:"safe,always,unsent,idempotent" doc:"When to retry a write: safe, if it has an idempotency key or cannot have committed; always; unsent, only if it never left; or idempotent, which is unsent but always for PUT and DELETE."`
	CutErrors   string   `yaml:"cut_errors" enum:"status,broken,give-up" doc:"How to treat an error response whose body is cut short: by its status and headers, as a broken connection, or as final."`
	ShouldRetry bool     `yaml:"should_retry" doc:"Let an X-Should-Retry or Stripe-Should-Retry header overrule on and except."`

	RetryAfter    RetryAfter    `yaml:"retry_after" doc:"How to treat the provider's Retry-After."`
	MaxRetryAfter time.Duration `yaml:"max_retry_after" words:"none=9223372036854775807" doc:"Give up, rather than wait, when Retry-After is longer than this."`
	Overrun       bool          `yaml:"overrun" doc:"Start a wait even if a timeout outside, or the caller's deadline, will end the call first."`
	Budget        *Budget       `yaml:"budget" doc:"Limit each instance's retries to a share of its calls."`

	origin
}

// SetDefaults makes the layer behave as the backoff+jitter strategy does.
func (c *Retry) SetDefaults() {
	shared := Default[Shared]()
	*c = Retry{
		origin: fromDefaults, Attempts: shared.Attempts, Base: shared.Base, Cap: shared.Cap, Backoff: "exponential", Multiplier: 2,
		Jitter: "full", Spread: 0.2, Extra: time.Second, Writes: "safe", CutErrors: "status", MaxRetryAfter: time.Minute,
	}
	c.RetryAfter.SetDefaults()
}

// Validate checks that the settings agree with each other.
func (c *Retry) Validate() error {
	c = withDefaults(c)
	ownCurve := c.Jitter == "decorrelated" || c.Jitter == "polly"
	if ownCurve && (len(c.Waits) > 0 || c.Backoff != "exponential") {
		return settings.Errorf("jitter", "%s jitter grows the waits by its own rule, so it cannot go with waits or another backoff", c.Jitter)
	}
	if !c.fixedWaits() && c.Cap < c.Base {
		return settings.Errorf("base", "%v is above the cap of %v; raise cap too", c.Base, c.Cap)
	}
	_, err := readConditions(c.On, c.Except)
	return err
}

func (c *Retry) traits() Traits {
	return Traits{KeepsState: c.Budget != nil, MostAttempts: c.Attempts}
}

func (c *Retry) factory() func() Layer {
	on, _ := readConditions(c.On, c.Except) // Validate has passed them
	return func() Layer {
		l := &retry{Retry: c, on: on}
		if c.Budget != nil {
			l.budget = &budget{Budget: c.Budget, tokens: c.Budget.Burst}
		}
		return l
	}
}

func (c *Retry) describe() string {
	var text phrases
	switch c.Attempts {
	case 1:
		return "one attempt"
	case Unlimited:
		text.add("unlimited attempts")
	default:
		text.add("up to %d attempts", c.Attempts)
	}
	c.describeWaits(&text)
	c.RetryAfter.describe(&text)
	describeConditions(&text, c.On, c.Except)
	text.addIf(c.Writes == "always", "even for unkeyed writes")
	if c.Budget != nil {
		c.Budget.describe(&text)
	}
	return text.String()
}

// A retry of a call that was refused locally, or that has failed maxInstantTries
// times and takes no time to fail, waits minPause whatever its settings. Otherwise
// virtual time could never advance.
const (
	maxInstantTries = 16
	minPause        = time.Millisecond
)

type retry struct {
	*Retry
	on     *conditions
	budget *budget // nil if there is none
}

// retryCall is the state of one call in a retry layer.
type retryCall struct {
	tries      int           // started so far
	lastStart  time.Duration // of the latest try
	lastWait   time.Duration // under decorrelated jitter
	lastPoint  time.Duration // on the curve of polly jitter
	budgetCost float64       // tokens that the retry in progress took, or 0
}

func (l *retry) Start(f *Frame) {
	if l.budget != nil {
		l.budget.startCall()
	}
	newState[retryCall](f)
	l.Wake(f)
}

func (l *retry) Wake(f *Frame) {
	call := f.State.(*retryCall)
	call.tries++
	call.lastStart = f.Now()
	f.Call()
}

func (l *retry) Reply(f *Frame, r Reply) {
	call := f.State.(*retryCall)
	failed := !r.answered()
	seen := &r
	if r.Cut && r.Status >= 400 && l.CutErrors == "broken" {
		seen = &Reply{Failure: Broken}
	}
	retryable := failed && l.retryable(f, seen)
	if l.budget != nil {
		l.budget.observe(call, seen, retryable)
	}
	if failed {
		p, giveUp := l.decide(f, call, seen, retryable)
		if giveUp == "" {
			l.wait(f, p)
			return
		}
		if retryable || r.Failure != Rejected { // the refusing layer has already emitted an event
			f.Emit(Event{Kind: EventGiveUp, Reason: giveUp})
		}
	}
	l.Cancel(f)
	f.Return(r)
}

func (l *retry) Cancel(f *Frame) {
	if l.budget != nil {
		l.budget.endCall(f.State.(*retryCall))
	}
}

func (l *retry) retryable(f *Frame, r *Reply) bool {
	if r.Cut && r.Status >= 400 && l.CutErrors == "give-up" {
		return false
	}
	if l.ShouldRetry && r.advice != noAdvice {
		return r.advice == adviseRetry
	}
	if r.Hint == HintMillis && !l.RetryAfter.reads(HintMillis) {
		r = &Reply{Status: r.Status} // to this layer it carries no Retry-After
	}
	inProgress := r.Status == 409 && f.call.mayHaveCommitted && f.keyed()
	return l.on.match(r) || l.on.inProgress && inProgress
}

// decide returns the wait before the next try, or why there will be none.
func (l *retry) decide(f *Frame, call *retryCall, r *Reply, retryable bool) (p pause, giveUp string) {
	unsent := r.Failure == ConnectFailed || r.Failure == Rejected
	switch {
	case !retryable:
		return p, "this failure is not one to retry"
	case call.tries == l.Attempts:
		return p, "no attempts are left"
	case f.bodyConsumed():
		return p, "the body cannot be sent again"
	case l.Writes != "always" && !f.SafeToResend():
		return p, "the write may have committed, and has no idempotency key"
	case l.onlyUnsent(f.call) && !unsent:
		return p, "the write has been sent"
	}
	p, giveUp = l.withHint(f, l.pauseBefore(f, call, r), r)
	if giveUp != "" {
		return p, giveUp
	}
	if p.total() < minPause && f.Now() == call.lastStart && (r.Failure == Rejected || call.tries >= maxInstantTries) {
		p = pause{backoff: minPause}
	}
	overruns := l.Overrun && f.Deadline() != Never
	if !f.Fits(p.total()) && !overruns {
		return p, "the wait would outlast the time that is left"
	}
	if l.budget != nil && !l.budget.spend(f.Now(), call, r) {
		return p, "the retry budget is spent"
	}
	return p, ""
}

// onlyUnsent reports whether the call may be retried only if it never left.
func (l *retry) onlyUnsent(c *Call) bool {
	return c.Write && (l.Writes == "unsent" || l.Writes == "idempotent" && !c.Idempotent)
}

func (l *retry) wait(f *Frame, p pause) {
	total := p.total()
	f.Emit(Event{Kind: EventWait, Wait: total, Hint: p.hint, Backoff: p.backoff, Jitter: p.jitter})
	if total == 0 {
		l.Wake(f)
	} else {
		f.After(total)
	}
}
