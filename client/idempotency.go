package client

// Idempotency gives each write that has no idempotency key a new one. Every
// attempt made inside the layer carries that key, so put it outside the retry.
type Idempotency struct{}

// SetDefaults does nothing, as the layer has no settings.
func (c *Idempotency) SetDefaults() {}

func (c *Idempotency) traits() Traits { return Traits{} }

func (c *Idempotency) factory() func() Layer { return func() Layer { return idempotency{} } }

func (c *Idempotency) describe() string { return "give writes an idempotency key" }

type idempotency struct{ Passthrough }

func (idempotency) Start(f *Frame) {
	if f.call.Write && !f.keyed() {
		source := f.draw()
		f.key = max(source.Uint64(), 1)
	}
	f.Pass()
}
