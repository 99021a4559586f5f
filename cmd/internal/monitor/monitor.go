// Package monitor follows a trial against a real service second by second, for the
// live view and for the conditions that abort it.
package monitor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/herdlab/herdlab/internal/realtime"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

const (
	ticksPerSecond = 4
	keptSeconds    = 600
)

// Status is how a trial stands, for a live view.
type Status struct {
	// Name is the app's or the strategy's. Trial counts from 1 up to Trials.
	Name          string
	Trial, Trials int
	// Waiting says what for, until the trial starts.
	Waiting      string
	At, Duration time.Duration
	// Total holds the counts so far, and Seconds those of each whole second.
	Total   Counts
	Seconds []Counts
	// On names the faults and bursts that are on.
	On []string
}

// Counts are those of a stretch of a trial.
type Counts struct {
	Calls, Attempts, Throttled int64

	// A call is decided when it ends or when its deadline passes, so that an app
	// which hangs does not look healthy.
	decided, ok, degraded int64
	latency               results.Histogram
}

// Success returns the share of the calls decided that had a real answer in time,
// and false if none was decided.
func (c *Counts) Success() (float64, bool) { return share(c.ok, c.decided) }

func (c Counts) since(earlier *Counts) Counts {
	c.Calls -= earlier.Calls
	c.Attempts -= earlier.Attempts
	c.Throttled -= earlier.Throttled
	c.decided -= earlier.decided
	c.ok -= earlier.ok
	c.degraded -= earlier.degraded
	return c
}

// Monitor follows one trial, as its [realtime.Watcher]. It is safe for concurrent use.
type Monitor struct {
	// Status names the trial, and Deadline is that of its calls.
	Status   Status
	Deadline time.Duration
	// Windows are the faults and bursts to name while they are on.
	Windows []results.Window
	// Now is the trial's clock. Attempts returns counts that hold the attempts and
	// the 429s so far.
	Now      func() time.Duration
	Attempts func() results.Counts
	AbortIf  []*Condition
	// Show, if set, is told four times a second how the trial stands.
	Show func(Status)

	mu        sync.Mutex
	undecided map[int64]bool // by the call's number
	begun     []begunCall    // in order of deadline, until that has passed
	total     Counts
	latency   results.Histogram // of this second
}

type begunCall struct {
	number   int64
	deadline time.Duration
}

// Begin notes a counted call.
func (m *Monitor) Begin(c *realtime.Call) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.undecided == nil {
		m.undecided = map[int64]bool{}
	}
	m.total.Calls++
	m.undecided[c.Number] = true
	m.begun = append(m.begun, begunCall{c.Number, c.At + m.Deadline})
}

// End notes a counted call's outcome.
func (m *Monitor) End(c *realtime.Call, now time.Duration, outcome results.Outcome) {
	m.mu.Lock()
	defer m.mu.Unlock()
	took := now - c.At
	if outcome == results.OK {
		m.latency.Record(took)
	}
	if !m.decide(c.Number) {
		return
	}
	if outcome == results.OK && took <= m.Deadline {
		m.total.ok++
	} else if outcome == results.Degraded {
		m.total.degraded++
	}
}

// decide counts a call as decided, and reports false if it already was.
func (m *Monitor) decide(number int64) bool {
	if !m.undecided[number] {
		return false
	}
	delete(m.undecided, number)
	m.total.decided++
	return true
}

// read returns the totals and, if a second has ended, its latencies.
func (m *Monitor) read(now time.Duration, secondEnded bool) Counts {
	attempts := m.Attempts()
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.begun) > 0 && (m.begun[0].deadline < now || !m.undecided[m.begun[0].number]) {
		m.decide(m.begun[0].number)
		m.begun = m.begun[1:]
	}
	total := m.total
	total.Attempts, total.Throttled = attempts.Attempts, attempts.Throttled
	if secondEnded {
		total.latency = m.latency
		m.latency = results.Histogram{}
	}
	return total
}

// Follow reports on the trial until ctx ends. It calls abort when a condition has
// held for long enough.
func (m *Monitor) Follow(ctx context.Context, abort func(reason error)) {
	status := m.Status
	held := make([]time.Duration, len(m.AbortIf))
	var before Counts
	for tick := 1; ; tick++ {
		due := time.Duration(tick) * time.Second / ticksPerSecond
		if !realtime.Sleep(ctx, due-m.Now()) {
			return
		}
		secondEnded := tick%ticksPerSecond == 0
		status.At = m.Now()
		status.Total = m.read(status.At, secondEnded)
		if secondEnded {
			second := status.Total.since(&before)
			before = status.Total
			for i, condition := range m.AbortIf {
				held[i] = condition.extend(held[i], &second)
				// Once arrivals have ended, only the slowest calls are left to judge by.
				if held[i] >= condition.lasts && due <= status.Duration {
					abort(fmt.Errorf("aborted at %s, after %s", Moment(status.At), condition))
				}
			}
			second.latency = results.Histogram{}
			status.Seconds = append(status.Seconds[max(len(status.Seconds)-keptSeconds, 0):], second)
		}
		if m.Show != nil {
			status.On = m.labelsAt(status.At)
			m.Show(status)
		}
	}
}

func (m *Monitor) labelsAt(at time.Duration) (labels []string) {
	for _, w := range m.Windows {
		if w.From <= at && at < w.To {
			labels = append(labels, w.Label)
		}
	}
	return labels
}

// Moment writes a time on a trial's clock, to a tenth of a second.
func Moment(at time.Duration) string {
	return render.Duration(max(at, 0).Round(100 * time.Millisecond))
}
