package recorder

import "github.com/herdlab/herdlab/results"

// secondCommit finds the attempt that made a write take effect for the second time.
func secondCommit(t *results.Trace) int {
	committed := false
	for i := range t.Attempts {
		if t.Attempts[i].Committed {
			if committed {
				return i + 1
			}
			committed = true
		}
	}
	return 0
}

// changedKey finds an attempt of a write whose idempotency key is not that of the first.
func changedKey(t *results.Trace) int {
	for i := 1; t.Write && i < len(t.Attempts); i++ {
		if t.Attempts[i].Key != t.Attempts[0].Key {
			return i + 1
		}
	}
	return 0
}
