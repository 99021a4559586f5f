package observer

import "time"

// commits counts the writes that may have taken effect twice, though nothing joins
// their attempts to one call.
type commits struct {
	byContent recent[commit]
	// unanswered holds, by form, when a write last took effect with no answer.
	unanswered recent[time.Duration]
	// identical counts those that repeat an earlier write. similar counts those that follow
	// an unanswered write, and differ from it in their trace, a generated value or a number.
	identical, similar int64
}

type commit struct {
	at    time.Duration
	trace uint64
}

// note takes a write that took effect, and that is not known to be a duplicate.
func (m *commits) note(a *Attempt, answered bool) {
	earlier, repeats := m.byContent.get(a.content)
	repeats = repeats && a.Arrived-earlier.at < retryWindow
	lost, followsLoss := m.unanswered.get(a.form)
	switch {
	case a.named && !a.mayRepeat:
	case repeats && (a.trace == 0 || earlier.trace == 0 || a.trace == earlier.trace):
		m.identical++
	case followsLoss && a.Arrived-lost < retryWindow:
		m.similar++
	}
	m.byContent.put(a.content, commit{at: a.Arrived, trace: a.trace})
	if !answered {
		m.unanswered.put(a.form, a.Arrived)
	}
}

// possibleDuplicates leaves out similar writes for a client whose retries can be recognised.
func (m *commits) possibleDuplicates(retries int64) int64 {
	if retries > 0 {
		return m.identical
	}
	return m.identical + m.similar
}

// generation is how many of the latest entries a recent is sure to remember.
const generation = 50_000

// recent is a map that forgets its older half whenever the newer one fills.
type recent[V any] struct{ newer, older map[uint64]V }

func (r *recent[V]) get(key uint64) (V, bool) {
	v, ok := r.newer[key]
	if !ok {
		v, ok = r.older[key]
	}
	return v, ok
}

func (r *recent[V]) put(key uint64, v V) {
	if len(r.newer) >= generation {
		r.newer, r.older = r.older, r.newer
		clear(r.newer)
	}
	if r.newer == nil {
		r.newer = map[uint64]V{}
	}
	r.newer[key] = v
}
