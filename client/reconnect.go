package client

import (
	"math"
	"time"

	"github.com/herdlab/herdlab/internal/settings"
)

// Reconnect is the connection backoff of a client that keeps one connection, as a gRPC
// channel does. After a failure to connect it refuses calls until its next dial is due.
type Reconnect struct {
	Base       time.Duration `yaml:"base" short:"true" min:"1ms" doc:"The wait after the first failure to connect. It has no jitter."`
	Cap        time.Duration `yaml:"cap" min:"1ms" doc:"The most that the wait can reach, before jitter."`
	Multiplier float64       `yaml:"multiplier" min:"1" doc:"The factor by which the wait grows with each further failure."`
	Spread     float64       `yaml:"spread" unit:"share" doc:"How far jitter moves each further wait either way."`

	origin
}

// SetDefaults gives gRPC's values: from 1 s, ×1.6, up to 2 minutes, ±20%.
func (c *Reconnect) SetDefaults() {
	*c = Reconnect{origin: fromDefaults, Base: time.Second, Cap: 2 * time.Minute, Multiplier: 1.6, Spread: 0.2}
}

// Validate checks that the wait starts within its cap.
func (c *Reconnect) Validate() error {
	c = withDefaults(c)
	if c.Cap < c.Base {
		return settings.Errorf("base", "%v is above the cap of %v; raise cap too", c.Base, c.Cap)
	}
	return nil
}

func (c *Reconnect) traits() Traits { return Traits{KeepsState: true} }

func (c *Reconnect) factory() func() Layer { return func() Layer { return &reconnect{Reconnect: c} } }

func (c *Reconnect) describe() string {
	var text phrases
	text.add("refuse calls after a failure to connect, for %v growing ×%g up to %v", c.Base, c.Multiplier, c.Cap)
	return text.String()
}

// maxMissedDials bounds the work of catching up with the schedule after a long silence.
const maxMissedDials = 100

type reconnect struct {
	Passthrough
	*Reconnect
	failures   int           // dials that have failed in a row
	nextDial   time.Duration // calls are refused until then
	generation int           // counts the failures that were seen
}

// reconnectCall is the state of one call that a reconnect layer has admitted.
type reconnectCall struct {
	generation int // at admission; the calls of one generation share one dial
	started    time.Duration
}

func (l *reconnect) Start(f *Frame) {
	if f.Now() < l.nextDial {
		f.Reject("it is waiting to connect again")
		return
	}
	*newState[reconnectCall](f) = reconnectCall{generation: l.generation, started: f.Now()}
	f.Call()
}

func (l *reconnect) Reply(f *Frame, r Reply) {
	call := f.State.(*reconnectCall)
	switch {
	case call.generation != l.generation:
	case r.Failure == ConnectFailed:
		l.failed(f, call.started)
	case r.Failure == Broken, r.Failure == 0 && r.By == "": // there was a connection
		l.failures = 0
	}
	f.Return(r)
}

// failed schedules the next dial. A real channel dials on time even if it has no call
// to send, so the dials that fell due before this one count as failures too.
func (l *reconnect) failed(f *Frame, started time.Duration) {
	l.generation++
	if l.failures == 0 {
		l.nextDial = started
	}
	dialTime := f.Now() - started
	for range maxMissedDials {
		l.nextDial = saturatingAdd(l.nextDial+dialTime, l.wait(f))
		l.failures++
		if l.nextDial > f.Now() {
			return
		}
	}
	l.nextDial = saturatingAdd(f.Now(), l.wait(f))
}

func (l *reconnect) wait(f *Frame) time.Duration {
	if l.failures == 0 {
		return l.Base
	}
	nominal := min(l.Cap, scale(l.Base, math.Pow(l.Multiplier, float64(l.failures))))
	return scale(nominal, 1+l.Spread*(2*f.Rand()-1))
}
