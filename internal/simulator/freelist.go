package simulator

import "sync"

// freeLists pass from one trial to the next through spareLists, which with the
// Recorder's recycling saves a run of short trials a fifth of its CPU time.
type freeLists struct {
	freeCalls    freeList[call]
	freeAttempts freeList[attempt]
}

var spareLists = sync.Pool{New: func() any { return new(freeLists) }}

// recycle zeroes the values, which would keep the finished trial in memory, and gives them up.
func (f *freeLists) recycle() {
	for _, c := range f.freeCalls {
		*c = call{}
	}
	for _, a := range f.freeAttempts {
		*a = attempt{}
	}
	spareLists.Put(f)
}

// freeList reuses a trial's calls or attempts. Without it, a simulation takes 40% to
// 75% more CPU time. A value that is reused is not zeroed.
type freeList[T any] []*T

func (f *freeList[T]) get() *T {
	last := len(*f) - 1
	if last < 0 {
		return new(T)
	}
	v := (*f)[last]
	*f = (*f)[:last]
	return v
}

func (f *freeList[T]) put(v *T) { *f = append(*f, v) }
