package service

import (
	"cmp"
	"slices"
	"time"

	"github.com/herdlab/herdlab/fakeprovider"
)

// maxHistory is how many of the latest fault windows, and changes, are kept.
const maxHistory = 1000

// Change is one thing that a Control did.
type Change struct {
	At time.Duration
	// What is a few words, such as "set latency=50ms". It holds no credential.
	What string
}

// history holds what has happened, in times since origin, which a restart does not move.
type history struct {
	origin     time.Time
	noted      time.Duration // up to when
	windows    []fakeprovider.Window
	changes    []Change
	closedPort bool
}

// note adds the time since the last note, in which cfg was in force with its
// timeline starting at zero, and then the change that ends it, if any.
func (h *history) note(cfg *fakeprovider.Config, zero, now time.Time, what string) {
	from, to := h.noted, now.Sub(h.origin)
	shift := zero.Sub(h.origin)
	for i := range cfg.Faults {
		f := &cfg.Faults[i]
		alone := fakeprovider.Config{Faults: cfg.Faults[i : i+1]}
		for _, w := range alone.Windows(to - shift) {
			w.From, w.To = max(w.From+shift, from), min(w.To+shift, to)
			if w.From < w.To {
				h.add(w)
				h.closedPort = h.closedPort || f.ClosesPort()
			}
		}
	}
	h.noted = to
	if what != "" {
		h.changes = latest(append(h.changes, Change{At: to, What: what}))
	}
}

// add joins a window to one that it continues, or else appends it.
func (h *history) add(w fakeprovider.Window) {
	if i := slices.IndexFunc(h.windows, func(old fakeprovider.Window) bool { return old.To == w.From && old.Label == w.Label }); i >= 0 {
		h.windows[i].To = w.To
	} else {
		h.windows = latest(append(h.windows, w))
	}
}

func latest[T any](list []T) []T { return list[max(len(list)-maxHistory, 0):] }

// upToDate notes the time up to now. The caller holds the lock.
func (c *Control) upToDate() *history {
	c.history.note(new(c.server.Config()), c.server.Start(), time.Now(), "")
	return &c.history
}

// History returns when faults really were on, and what was changed, in times since start.
func (c *Control) History(start time.Time) ([]fakeprovider.Window, []Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := c.upToDate()
	shift := h.origin.Sub(start)
	windows, changes := slices.Clone(h.windows), slices.Clone(h.changes)
	for i := range windows {
		w := &windows[i]
		w.From, w.To = (w.From + shift).Round(10*time.Millisecond), w.To+shift
	}
	for i := range changes {
		changes[i].At += shift
	}
	slices.SortStableFunc(windows, func(a, b fakeprovider.Window) int { return cmp.Compare(a.From, b.From) })
	return windows, changes
}

// closedPort reports whether an outage has ever kept connections out.
func (c *Control) closedPort() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.upToDate().closedPort
}
