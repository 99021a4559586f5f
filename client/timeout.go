package client

import "time"

// Timeout limits the time that the layers inside it may take. Inside a retry it
// is an attempt timeout, and outside one a total timeout.
type Timeout struct {
	After   time.Duration `yaml:"after" short:"true" words:"none=0" doc:"How long the layers inside may take: per attempt inside a retry, in total outside one."`
	Connect time.Duration `yaml:"connect" words:"none=0" doc:"How long each attempt may take to connect."`
}

// SetDefaults does nothing: a timeout limits only what it is told to.
func (c *Timeout) SetDefaults() {}

func (c *Timeout) traits() Traits { return Traits{TimesOut: c.After > 0} }

func (c *Timeout) factory() func() Layer { return func() Layer { return &timeout{Timeout: *c} } }

func (c *Timeout) describe() string {
	var text phrases
	text.addIf(c.After > 0, "time out after %v", c.After)
	text.addIf(c.Connect > 0, "connect within %v", c.Connect)
	text.addIf(len(text) == 0, "no timeout")
	return text.String()
}

type timeout struct {
	Passthrough
	Timeout
}

func (t *timeout) Start(f *Frame) {
	if t.Connect > 0 && (f.connect == 0 || t.Connect < f.connect) {
		f.connect = t.Connect
	}
	if t.After == 0 {
		f.Pass()
		return
	}
	f.deadline = min(f.deadline, saturatingAdd(f.Now(), t.After))
	f.passesReplies = true
	f.After(t.After)
	f.Call()
}

func (t *timeout) Wake(f *Frame) {
	f.Emit(Event{Kind: EventTimeout, Wait: t.After})
	f.Return(Reply{Failure: TimedOut, By: f.name()})
}
