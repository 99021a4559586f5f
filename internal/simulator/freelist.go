package simulator

import "sync"

// freeLists pass from one trial to the next through spareLists. With the Recorder's
// recycling, that saves sim with no arguments a seventh of its CPU time.
type freeLists struct {
	freeCalls    freeList[call]
	freeAttempts freeList[attempt]
}

var spareLists = sync.Pool{New: func() any { return new(freeLists) }}

func (f *freeLists) recycle() {
	f.freeCalls.reset()
	f.freeAttempts.reset()
	spareLists.Put(f)
}

// freeList reuses a trial's calls or attempts. Without it, a simulation takes 40% to
// 75% more CPU time. A value that is reused within a trial is not zeroed.
type freeList[T any] struct {
	free  []*T
	slabs []*[slabSize]T // which keep values close together, for 3% of a sweep's CPU time
	taken int            // from the slabs
}

const slabSize = 64

func (f *freeList[T]) get() *T {
	if last := len(f.free) - 1; last >= 0 {
		v := f.free[last]
		f.free = f.free[:last]
		return v
	}
	if f.taken == len(f.slabs)*slabSize {
		f.slabs = append(f.slabs, new([slabSize]T))
	}
	v := &f.slabs[f.taken/slabSize][f.taken%slabSize]
	f.taken++
	return v
}

func (f *freeList[T]) put(v *T) { f.free = append(f.free, v) }

// reset takes back every value, and zeroes it so that it keeps no finished trial in memory.
func (f *freeList[T]) reset() {
	for _, slab := range f.slabs[:(f.taken+slabSize-1)/slabSize] {
		clear(slab[:])
	}
	f.free, f.taken = f.free[:0], 0
}
