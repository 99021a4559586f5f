package observer

import (
	"time"

	"github.com/herdlab/herdlab/internal/recent"
)

// commits counts the writes that may have taken effect twice, though nothing joins
// their attempts to one call.
type commits struct {
	byContent recent.Map[commit]
	// unanswered holds, by form, when a write last took effect with no answer.
	unanswered recent.Map[time.Duration]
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
	earlier, repeats := m.byContent.Get(a.content)
	repeats = repeats && a.Arrived-earlier.at < retryWindow
	lost, followsLoss := m.unanswered.Get(a.form)
	switch {
	case a.named && !a.mayRepeat:
	case repeats && (a.trace == 0 || earlier.trace == 0 || a.trace == earlier.trace):
		m.identical++
	case followsLoss && a.Arrived-lost < retryWindow:
		m.similar++
	}
	m.byContent.Put(a.content, commit{at: a.Arrived, trace: a.trace}, generation)
	if !answered {
		m.unanswered.Put(a.form, a.Arrived, generation)
	}
}

// possibleDuplicates leaves out similar writes for a client whose retries can be recognised.
func (m *commits) possibleDuplicates(retries int64) int64 {
	if retries > 0 {
		return m.identical
	}
	return m.identical + m.similar
}

// generation is how many of the latest entries each map is sure to remember.
const generation = 50_000
