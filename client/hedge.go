package client

import "time"

// Hedge sends a read again while no answer has come, takes the first answer and
// drops the rest. It trades load for a shorter tail.
type Hedge struct {
	After    time.Duration `yaml:"after" short:"true" doc:"How long to wait before each further attempt. The provider's p95 latency is a good choice."`
	Attempts int           `yaml:"attempts" min:"2" max:"100" doc:"The most attempts, including the first."`
	Budget   float64       `yaml:"budget" unit:"share" words:"unlimited=0" doc:"The most hedges as a share of an instance's calls, with 10 in hand."`

	origin
}

// SetDefaults sends one more attempt after 100 ms.
func (c *Hedge) SetDefaults() {
	*c = Hedge{origin: fromDefaults, After: 100 * time.Millisecond, Attempts: 2}
}

// maxHedgeTokens is how many hedges a budget starts with, and can save up.
const maxHedgeTokens = 10

func (c *Hedge) traits() Traits {
	return Traits{KeepsState: c.Budget != 0, Shares: true, Detaches: true, MostAttempts: c.Attempts, parallel: c.Attempts}
}

func (c *Hedge) factory() func() Layer {
	return func() Layer { return &hedge{Hedge: c, tokens: maxHedgeTokens} }
}

func (c *Hedge) describe() string {
	var text phrases
	text.add("hedge reads after %v", c.After)
	text.addIf(c.Attempts > 2, "up to %d attempts", c.Attempts)
	text.addIf(c.Budget > 0, "for at most %v of calls", percent(c.Budget))
	return text.String()
}

type hedge struct {
	Passthrough
	*Hedge
	tokens float64
}

// hedgeCall is the state of one call in a hedge layer.
type hedgeCall struct {
	started int           // attempts
	retryAt time.Duration // the latest end of a Retry-After among the failed ones
}

func (h *hedge) Start(f *Frame) {
	if !f.call.shareable() || f.call.OneShot {
		f.Pass()
		return
	}
	h.tokens = min(maxHedgeTokens, h.tokens+h.Budget)
	newState[hedgeCall](f)
	h.send(f)
}

func (h *hedge) Wake(f *Frame) {
	if h.Budget > 0 {
		if h.tokens < 1 {
			return
		}
		h.tokens--
	}
	f.Emit(Event{Kind: EventHedge, Wait: h.After})
	h.send(f)
}

func (h *hedge) send(f *Frame) {
	call := f.State.(*hedgeCall)
	call.started++
	if call.started < h.Attempts {
		f.After(h.After)
	}
	f.Call()
}

func (h *hedge) Reply(f *Frame, r Reply) {
	if !r.unavailable() {
		f.Return(r)
		return
	}
	call := f.State.(*hedgeCall)
	call.retryAt = max(call.retryAt, saturatingAdd(f.Now(), max(r.RetryAfter, 0)))
	if f.Waiting() {
		f.Stop() // the provider is failing, not slow: hedge no further
		return
	}
	if left := call.retryAt - f.Now(); left > r.RetryAfter {
		r.RetryAfter, r.Hint = left, HintSeconds // a retry outside must still honour it
	}
	f.Return(r)
}
