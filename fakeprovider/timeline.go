package fakeprovider

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

// Window is a stretch of time in which one fault is on.
type Window struct {
	Kind     Kind
	Label    string
	From, To time.Duration
	// Timed reports that the fault ends, as opposed to lasting for ever.
	Timed bool
}

// maxFlaps is the most windows that one flapping fault is expanded into.
const maxFlaps = 200

// Windows returns the fault windows that begin before end, in order, with
// those that never end cut off there. A fault that flaps more than 200 times
// is given as one window.
func (c *Config) Windows(end time.Duration) []Window {
	var windows []Window
	for i := range c.Faults {
		f := &c.Faults[i]
		w := Window{Kind: f.Kind, Label: f.Label(), From: f.From, To: end, Timed: f.To != nil}
		if w.Timed {
			w.To = *f.To
		}
		last := min(w.To, end)
		switch {
		case f.From >= end:
		case f.Every == 0:
			windows = append(windows, w)
		case (last-f.From)/f.Every > maxFlaps:
			w.Label = "flapping " + w.Label
			windows = append(windows, w)
		default:
			for from := f.From; from < last; from += f.Every {
				windows = append(windows, Window{f.Kind, w.Label, from, min(from+f.For, f.end()), true})
			}
		}
	}
	slices.SortStableFunc(windows, func(a, b Window) int { return cmp.Compare(a.From, b.From) })
	return windows
}

// Label returns the fault's name, or a few words such as "outage (reset)" or "30% 429".
func (f *Fault) Label() string {
	if f.Name != "" {
		return f.Name
	}
	label := string(f.Kind)
	switch {
	case f.Kind == Status:
		label = strconv.Itoa(f.status())
	case f.Kind == Outage && f.mode() != AsStatus:
		label += " (" + string(f.mode()) + ")"
	case f.Kind == LostResponse:
		label = "lost response"
	}
	if f.Share != nil && *f.Share < 1 {
		label = number(*f.Share*100) + "% " + label
	}
	return label
}

// number writes x to six significant figures, without an exponent.
func number(x float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', 5, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Capacity is a rate of attempts that the provider cannot exceed for long.
type Capacity struct {
	Label     string
	PerSecond float64
	// Overall reports that it bounds all traffic together, and not that of
	// one key, or only reads or writes.
	Overall bool
}

// Capacities returns the sustained rate of each limit and of the workers,
// lowest first. Those of workers and concurrency limits follow from the mean latency.
func (c *Config) Capacities() []Capacity {
	var all []Capacity
	service := c.Latency.Average().Seconds()
	for i := range c.Limits {
		l := &c.Limits[i]
		rate := l.Rate
		switch {
		case l.Algorithm == Concurrency && service == 0:
			continue
		case l.Algorithm == Concurrency:
			rate = float64(*l.Limit) / service
		case !l.bucket():
			rate = float64(*l.Limit) / l.Window.Seconds()
		}
		if l.Counter == PerReplica {
			rate *= float64(max(1, c.Replicas))
		}
		label := cmp.Or(l.Name, "limit")
		some := l.Only == Reads || l.Only == Writes
		if some {
			label += " on " + string(l.Only)
		}
		if l.keyed() {
			label += " per " + l.Per.words()
		}
		all = append(all, Capacity{label, rate, !some && !l.keyed()})
	}
	if c.Workers > 0 && service > 0 {
		all = append(all, Capacity{"worker capacity", float64(c.Workers) / service, true})
	}
	slices.SortStableFunc(all, func(a, b Capacity) int { return cmp.Compare(a.PerSecond, b.PerSecond) })
	return all
}

func (s Scope) words() string {
	switch s {
	case PerIP:
		return "IP address"
	case PerAPIKey:
		return "API key"
	default:
		return string(s)
	}
}
