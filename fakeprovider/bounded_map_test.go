package fakeprovider

import "testing"

func TestBoundedMapKeepsTheLatestAndForgetsTheRest(t *testing.T) {
	var r boundedMap[struct{}]
	const last = 2 * minKept // the first to push any out
	for key := range uint64(last + 1) {
		r.put(key, struct{}{})
	}
	for key, want := range map[uint64]bool{0: false, minKept - 1: false, minKept: true, last: true} {
		if _, kept := r.get(key); kept != want {
			t.Errorf("key %d kept: %v", key, kept)
		}
	}
}
