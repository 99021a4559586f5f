package service

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/settings"
)

// maxFaults is the most faults that can be on or scheduled at once.
const maxFaults = 1000

// Control changes a Server while traffic flows, and remembers what it did.
// Nothing else may reconfigure that Server. It is safe for concurrent use.
type Control struct {
	server *server.Server
	// scheduled are the scenario's own faults, which Restart brings back.
	scheduled []fakeprovider.Fault

	mu      sync.Mutex
	history history
}

// NewControl takes charge of s.
func NewControl(s *server.Server) *Control {
	return &Control{server: s, scheduled: s.Config().Faults, history: history{origin: time.Now()}}
}

// change applies edit to a copy of the Config, and puts that in force if it is valid.
// Edit is given the time on the timeline, and returns a description for the history.
func (c *Control) change(edit func(cfg *fakeprovider.Config, now time.Duration) (string, error)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	zero, now := c.server.Start(), time.Now()
	old := c.server.Config()
	cfg := old
	cfg.Faults = slices.Clone(cfg.Faults)
	what, err := edit(&cfg, now.Sub(zero))
	if err == nil {
		err = settings.Check(&cfg)
	}
	if err != nil {
		return err
	}
	c.history.note(&old, zero, now, what)
	c.server.Reconfigure(cfg)
	return nil
}

// StartFault adds a fault, whose From and To count from now.
func (c *Control) StartFault(f fakeprovider.Fault) error {
	return c.change(func(cfg *fakeprovider.Config, now time.Duration) (string, error) {
		cfg.Faults = slices.DeleteFunc(cfg.Faults, func(f fakeprovider.Fault) bool { return stateOf(&f, now) == Over })
		switch {
		case now < 0:
			return "", errors.New("the timeline has not started yet")
		case len(cfg.Faults) >= maxFaults:
			return "", fmt.Errorf("the limit is %d faults at once; end some first", maxFaults)
		}
		f.From += now
		if f.To != nil {
			f.To = new(*f.To + now)
		}
		// The first fault that strikes decides an attempt, and the newest should be the one to show.
		cfg.Faults = slices.Insert(cfg.Faults, 0, f)
		return "added the fault " + f.Label(), nil
	})
}

// ErrNoFault is wrapped by the error for a name that no fault has.
var ErrNoFault = errors.New("no such fault")

// EndFaults ends the faults with the given name or kind, begun or not. With no
// name it ends all that have begun.
func (c *Control) EndFaults(name string) error {
	return c.change(func(cfg *fakeprovider.Config, now time.Duration) (string, error) {
		var ended, others []string
		cfg.Faults = slices.DeleteFunc(cfg.Faults, func(f fakeprovider.Fault) bool {
			_, named := settings.Match(name, []string{f.Label(), string(f.Kind)})
			switch {
			case stateOf(&f, now) == Over:
			case named || name == "" && f.From <= now:
				ended = append(ended, f.Label())
				return true
			default:
				others = append(others, f.Label())
			}
			return false
		})
		switch {
		case len(ended) > 0:
			return "ended " + strings.Join(ended, ", "), nil
		case name == "":
			return "", nil
		case len(others) == 0:
			return "", fmt.Errorf("%w: none is on or scheduled", ErrNoFault)
		}
		return "", fmt.Errorf("%w: %s", ErrNoFault, settings.Suggest(name, others))
	})
}

// Set changes the provider's settings, all or none. Each change is like
// "latency=50ms" or "limits.0.rate=100/s".
func (c *Control) Set(changes ...string) error {
	return c.change(func(cfg *fakeprovider.Config, _ time.Duration) (string, error) {
		var overrides, shown []string
		for _, change := range changes {
			change = strings.TrimPrefix(strings.TrimSpace(change), "provider.")
			if strings.HasPrefix(strings.ToLower(change), "faults") {
				return "", errors.New("faults are started and ended, not set")
			}
			overrides = append(overrides, change)
			shown = append(shown, guard.Setting(change))
		}
		faults := cfg.Faults
		cfg.Faults = nil
		err := settings.Decode("", settings.Encode(cfg), cfg, overrides...)
		if e, ok := errors.AsType[*settings.Error](err); ok {
			e.Place = ""
		}
		cfg.Faults = faults
		return "set " + strings.Join(shown, ", "), err
	})
}

// Restart starts the timeline again from now, with the scenario's own faults
// and no others. What Set changed stays.
func (c *Control) Restart() { c.restart(time.Now(), "restarted the timeline") }

// restart moves time zero. What describes the change for the history, and may be empty.
func (c *Control) restart(zero time.Time, what string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cfg := c.server.Config()
	c.history.note(&cfg, c.server.Start(), time.Now(), what)
	cfg.Faults = nil // or the scenario's could be on for a moment by the old clock
	c.server.Reconfigure(cfg)
	c.server.Restart(zero)
	cfg.Faults = c.scheduled
	c.server.Reconfigure(cfg)
}

// State says where a fault stands.
type State string

// The states. A flapping fault is Scheduled while it is off.
const (
	Scheduled State = "scheduled"
	On        State = "on"
	Over      State = "over"
)

func stateOf(f *fakeprovider.Fault, now time.Duration) State {
	switch on, until := f.At(now); {
	case on:
		return On
	case until == fakeprovider.Never:
		return Over
	}
	return Scheduled
}

// Status is a provider's present state. Times are seconds on its timeline.
type Status struct {
	Seconds  float64 `json:"seconds"`
	Attempts uint64  `json:"attempts"`
	Pending  int     `json:"pending"`
	Queued   int     `json:"queued"`
	// Provider describes the latency and the limits in plain words.
	Provider []string      `json:"provider"`
	Faults   []FaultStatus `json:"faults"`
}

// FaultStatus is one fault in a Status.
type FaultStatus struct {
	Name  string            `json:"name"`
	Kind  fakeprovider.Kind `json:"kind"`
	State State             `json:"state"`
	From  float64           `json:"from"`
	// To is nil for a fault that lasts until it is ended.
	To *float64 `json:"to"`
}

// Status returns the provider's present state.
func (c *Control) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	cfg, counts := c.server.Config(), c.server.Counts()
	now := time.Since(c.server.Start())
	seconds := func(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
	s := Status{Seconds: seconds(now), Attempts: counts.Attempts, Pending: counts.Pending, Queued: counts.Queued, Faults: []FaultStatus{}}
	for i := range cfg.Faults {
		f := &cfg.Faults[i]
		status := FaultStatus{Name: f.Label(), Kind: f.Kind, State: stateOf(f, now), From: seconds(f.From)}
		if f.To != nil {
			status.To = new(seconds(*f.To))
		}
		s.Faults = append(s.Faults, status)
	}
	slices.SortStableFunc(s.Faults, func(a, b FaultStatus) int { return cmp.Compare(a.From, b.From) })
	cfg.Faults = nil
	s.Provider = cfg.Describe()
	return s
}
