package recent

import "testing"

func TestAMapKeepsTheLatestAndForgetsTheRest(t *testing.T) {
	var r Map[struct{}]
	const minKept = 400_000
	const last = 2 * minKept // the first to push any out
	for key := range uint64(last + 1) {
		r.Put(key, struct{}{}, minKept)
	}
	for key, want := range map[uint64]bool{0: false, minKept - 1: false, minKept: true, last: true} {
		if _, kept := r.Get(key); kept != want {
			t.Errorf("key %d kept: %v", key, kept)
		}
	}
}
