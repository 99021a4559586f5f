package sim

import (
	"sync"
)

// memory is what one trial leaves to the next, which spares a run of many short
// trials most of its garbage.
type memory struct {
	freeCalls    pool[call]
	freeAttempts pool[attempt]
}

var spareMemory = sync.Pool{New: func() any { return new(memory) }}

func (m *memory) recycle() {
	m.freeCalls.reset()
	m.freeAttempts.reset()
	spareMemory.Put(m)
}

const slabSize = 64

// pool recycles values, and makes new ones in slabs.
type pool[T any] struct {
	free  []*T
	slabs []*[slabSize]T
	made  int // values handed out of the slabs
}

func (p *pool[T]) get() *T {
	if n := len(p.free) - 1; n >= 0 {
		v := p.free[n]
		p.free = p.free[:n]
		return v
	}
	if p.made == len(p.slabs)*slabSize {
		p.slabs = append(p.slabs, new([slabSize]T))
	}
	p.made++
	return &p.slabs[(p.made-1)/slabSize][(p.made-1)%slabSize]
}

func (p *pool[T]) put(v *T) { p.free = append(p.free, v) }

// reset takes back every value, in use or not, and zeroes it.
func (p *pool[T]) reset() {
	for _, slab := range p.slabs[:(p.made+slabSize-1)/slabSize] {
		clear(slab[:])
	}
	p.free, p.made = p.free[:0], 0
}
