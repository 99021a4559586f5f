package fakeprovider

import "testing"

func TestRecentKeepsTheLatestAndForgetsTheRest(t *testing.T) {
	var r recent[struct{}]
	const last = 2 * remembered // the first to push any out
	for key := range uint64(last + 1) {
		r.put(key, struct{}{})
	}
	for key, want := range map[uint64]bool{0: false, remembered - 1: false, remembered: true, last: true} {
		if _, kept := r.get(key); kept != want {
			t.Errorf("key %d kept: %v", key, kept)
		}
	}
}
