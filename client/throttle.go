package client

import "time"

// Throttle is adaptive throttling, as in Google's Site Reliability Engineering.
// It refuses a call with probability (requests − K × accepts) / (requests + 1).
type Throttle struct {
	K        float64       `yaml:"k" short:"true" min:"1" doc:"How many requests may go for each that the provider accepts. Lower refuses sooner."`
	Window   time.Duration `yaml:"window" min:"1ms" doc:"How far back the counts look."`
	MinCalls int           `yaml:"min_calls" doc:"The fewest requests in the window before any is refused. Refusals count as requests, so without it one early failure can snowball."`

	origin
}

// SetDefaults gives the published values: a K of 2, over two minutes.
func (c *Throttle) SetDefaults() {
	*c = Throttle{origin: fromDefaults, K: 2, Window: 2 * time.Minute, MinCalls: 20}
}

func (c *Throttle) traits() Traits { return Traits{KeepsState: true} }

func (c *Throttle) factory() func() Layer { return func() Layer { return &throttle{Throttle: c} } }

func (c *Throttle) describe() string {
	var text phrases
	text.add("throttle to %g× what the provider accepted in the last %v", c.K, c.Window)
	return text.String()
}

// throttle counts a request when it ends. Counting it at the start
// would refuse most of a burst before a healthy provider could answer.
type throttle struct {
	Passthrough
	*Throttle
	recent window
}

func (t *throttle) Start(f *Frame) {
	t.recent.slide(f.Now(), t.Window)
	requests := float64(t.recent.sum.total)
	accepts := requests - float64(t.recent.sum.failed)
	excess := requests - t.K*accepts
	if excess > 0 && requests >= float64(t.MinCalls) && f.Rand() < excess/(requests+1) {
		t.recent.add(f.Now(), t.Window, true)
		f.Reject("the provider has lately accepted too few")
		return
	}
	f.Call()
}

func (t *throttle) Reply(f *Frame, r Reply) {
	switch {
	case r.Transient():
		t.recent.add(f.Now(), t.Window, true)
	case r.Failure != Rejected && !r.Degraded:
		t.recent.add(f.Now(), t.Window, false)
	}
	f.Return(r)
}
