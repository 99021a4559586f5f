package client

// poolLimit bounds the memory that a pool keeps after a burst has passed.
const poolLimit = 1 << 16

// pool recycles values without locks. The zero value is empty. Pools are what
// keep an attempt free of allocations.
type pool[T any] struct{ free []*T }

// get returns a zeroed value.
func (p *pool[T]) get() *T {
	n := len(p.free) - 1
	if n < 0 {
		return new(T)
	}
	v := p.free[n]
	p.free[n] = nil
	p.free = p.free[:n]
	return v
}

func (p *pool[T]) putAny(v any) { p.put(v.(*T)) }

func (p *pool[T]) put(v *T) {
	var zero T
	*v = zero
	if len(p.free) < poolLimit {
		p.free = append(p.free, v)
	}
}
