package simulator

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
