package client

import (
	"time"

	"github.com/herdlab/herdlab/internal/settings"
)

// RateLimit paces an instance's calls, holding them back in order of arrival.
type RateLimit struct {
	Rate    float64       `yaml:"rate" short:"true" unit:"rate" words:"unlimited=0" doc:"The most calls that each instance lets through, in the long run."`
	Burst   int           `yaml:"burst" min:"1" doc:"How many may go at once after a quiet spell."`
	Follow  bool          `yaml:"follow" doc:"Also keep within the quota in the provider's rate-limit headers, and hold every call for a 429's Retry-After."`
	MaxWait time.Duration `yaml:"max_wait" words:"none=9223372036854775807" doc:"Reject a call that would wait longer than this, or past a timeout outside."`

	origin
}

// SetDefaults spaces calls evenly, and holds each for up to 10 s.
func (c *RateLimit) SetDefaults() {
	*c = RateLimit{origin: fromDefaults, Burst: 1, MaxWait: 10 * time.Second}
}

// Validate checks that there is something to keep to.
func (c *RateLimit) Validate() error {
	if c.Rate == 0 && !c.Follow {
		return settings.Errorf("rate", "a rate_limit needs a rate above zero, such as 100/s, or follow: true")
	}
	return nil
}

func (c *RateLimit) traits() Traits { return Traits{KeepsState: true} }

func (c *RateLimit) factory() func() Layer {
	var gap time.Duration
	if c.Rate > 0 {
		gap = scale(time.Second, 1/c.Rate)
	}
	slack := scale(gap, float64(c.Burst-1))
	return func() Layer { return &rateLimit{RateLimit: c, gap: gap, slack: slack} }
}

func (c *RateLimit) describe() string {
	var text phrases
	text.addIf(c.Rate > 0, "at most %g/s", c.Rate)
	text.addIf(c.Rate > 0 && c.Burst > 1, "in bursts of %d", c.Burst)
	text.addIf(c.Follow, "following the provider's rate-limit headers")
	return text.String()
}

const (
	// longestHold is how long a used-up quota is trusted before one call goes to
	// ask again, so that one absurd header cannot block an instance for good.
	longestHold = time.Minute
	// guessedWindow stands in for a reset time that the provider has not stated.
	guessedWindow = time.Second
)

// quota is an instance's estimate of what the provider will still admit.
type quota struct {
	known     bool
	left      int
	until     time.Duration // when left is renewed
	refill    int           // what left then becomes
	most      int           // the largest quota seen
	heldUntil time.Duration // the end of a Retry-After, which no other reply undoes
}

// rateLimit is a token bucket kept as the time at which it will next be full. Only
// the first frame in the queue has a timer.
type rateLimit struct {
	*RateLimit
	gap      time.Duration // between two calls at the rate
	slack    time.Duration // how far ahead of the rate a burst may run
	fullAt   time.Duration
	quota    quota
	inFlight int
	waiting  queue
}

// rateLimitCall is the state of one call that has had to wait.
type rateLimitCall struct {
	queueEntry
	latest time.Duration // the last time at which it may go
}

// ready returns the earliest time at which one more call may go.
func (l *rateLimit) ready(now time.Duration) time.Duration {
	q := &l.quota
	if q.known && now >= q.until {
		q.left = q.refill
		q.until = now + guessedWindow
	}
	at := max(now, l.fullAt-l.slack)
	if q.known && q.left <= 0 {
		at = max(at, q.until)
	}
	return at
}

func (l *rateLimit) Start(f *Frame) {
	now := f.Now()
	at := l.ready(now)
	if at == now && l.waiting.len == 0 {
		l.send(f)
		return
	}
	latest := min(saturatingAdd(now, l.MaxWait), f.Deadline()-1)
	byRate := saturatingAdd(max(l.fullAt, now), scale(l.gap, float64(l.waiting.len))) - l.slack
	if max(at, byRate) > latest {
		f.Reject("its turn would come too late")
		return
	}
	call := newState[rateLimitCall](f)
	call.latest = latest
	l.waiting.push(f, &call.queueEntry)
	f.Emit(Event{Kind: EventQueue, Reason: "the limit allows no more yet", Wait: max(at, byRate) - now})
	if l.waiting.len == 1 {
		f.After(at - now)
	}
}

func (l *rateLimit) Wake(f *Frame) {
	call := f.State.(*rateLimitCall)
	now := f.Now()
	switch at := l.ready(now); {
	case at == now:
		l.waiting.remove(&call.queueEntry)
		l.send(f)
	case at > call.latest:
		l.waiting.remove(&call.queueEntry)
		f.Reject("its turn would come too late")
	default:
		f.After(at - now)
		return
	}
	l.wakeFirst()
}

// wakeFirst has the first waiting call check again when it may go.
func (l *rateLimit) wakeFirst() {
	if first := l.waiting.first(); first != nil {
		first.After(0)
	}
}

func (l *rateLimit) send(f *Frame) {
	l.fullAt = saturatingAdd(max(l.fullAt, f.Now()), l.gap)
	if !l.Follow {
		f.Pass()
		return
	}
	l.quota.left--
	l.inFlight++
	f.Call()
}

func (l *rateLimit) Reply(f *Frame, r Reply) {
	l.inFlight--
	now := f.Now()
	q := &l.quota
	switch {
	case r.Status == 429 && r.RetryAfter > 0:
		l.setQuota(now, 0, max(r.RetryAfter, q.heldUntil-now))
		q.heldUntil = q.until
	case now < q.heldUntil: // a Retry-After is in force
	case r.HasQuota:
		q.most = max(q.most, r.Remaining)
		l.setQuota(now, r.Remaining-l.inFlight, r.Reset)
	case r.OK() && q.known && q.most == 0:
		// This provider states no quota, and has stopped asking us to wait.
		q.known = false
		l.wakeFirst()
	}
	f.Return(r)
}

func (l *rateLimit) setQuota(now time.Duration, left int, reset time.Duration) {
	q := &l.quota
	q.known = true
	q.left = left
	q.refill = q.most + 1
	if reset == 0 {
		reset = guessedWindow
	} else if reset > longestHold {
		reset = longestHold
		q.refill = 1
	}
	q.until = now + reset
	l.wakeFirst()
}

func (l *rateLimit) Cancel(f *Frame) {
	wasFirst := l.waiting.first() == f
	call, waited := f.State.(*rateLimitCall)
	if !waited || !l.waiting.remove(&call.queueEntry) {
		l.inFlight--
	} else if wasFirst {
		l.wakeFirst()
	}
}
