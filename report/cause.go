package report

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/herdlab/herdlab/results"
)

// A contrast is two strategies that differ in one thing. They met the same traffic
// and the same provider, so that thing is the cause of any gap between their figures.
// No sentence of a report names a cause without one.
type contrast struct {
	subject, control *StrategySummary
	// difference is a layer that only the subject has, such as "hedge", or a setting of
	// a layer that both have, such as "retry.jitter".
	difference string
}

// contrasts returns those that have the given subject.
func (s *Summary) contrasts(subject *StrategySummary) []contrast {
	var all []contrast
	for _, control := range s.Strategies {
		if difference := onlyDifference(subject.record, control.record); difference != "" {
			all = append(all, contrast{subject, control, difference})
		}
	}
	return all
}

// control returns the first strategy that differs from the subject in the given thing
// alone and passes a test, or nil.
func (s *Summary) control(subject *StrategySummary, difference string, test func(*StrategySummary) bool) *StrategySummary {
	for _, c := range s.contrasts(subject) {
		if c.difference == difference && test(c.control) {
			return c.control
		}
	}
	return nil
}

// layer is one layer of a stack, with those of its settings that are not defaults.
type layer struct {
	kind string
	// settings holds the values by path, such as "budget.ratio".
	settings map[string]string
}

func (l layer) equal(other layer) bool {
	return l.kind == other.kind && maps.Equal(l.settings, other.settings)
}

// layersOf returns a strategy's stack. It is nil for a real client, and for a stack
// with a custom layer, since what those do is not recorded.
func layersOf(s *results.Strategy) []layer {
	var layers []layer
	for i := 0; ; i++ {
		l := layer{settings: map[string]string{}}
		prefix := "layers." + strconv.Itoa(i)
		if _, custom := s.Settings[prefix]; custom {
			return nil
		}
		for path, value := range s.Settings {
			if rest, ok := strings.CutPrefix(path, prefix+"."); ok {
				var setting string
				l.kind, setting, _ = strings.Cut(rest, ".")
				l.settings[setting] = value
			}
		}
		if l.kind == "" {
			return layers
		}
		delete(l.settings, "") // which stands for all defaults
		layers = append(layers, l)
	}
}

// onlyDifference returns the difference of a contrast, or "" if the two make none.
// Strategies that took turns at a provider that we do not run make none, since it
// may have changed meanwhile.
func onlyDifference(subject, control *results.Strategy) string {
	mine, theirs := layersOf(subject), layersOf(control)
	if mine == nil || theirs == nil || !subject.Sees.Provider || subject.Settings["instances"] != control.Settings["instances"] {
		return ""
	}
	for len(mine) > 0 && len(theirs) > 0 && mine[0].equal(theirs[0]) {
		mine, theirs = mine[1:], theirs[1:]
	}
	switch {
	case len(mine) == 0:
		return ""
	case slices.EqualFunc(mine[1:], theirs, layer.equal):
		return mine[0].kind
	case len(theirs) == 0 || mine[0].kind != theirs[0].kind || !slices.EqualFunc(mine[1:], theirs[1:], layer.equal):
		return ""
	}
	if changed := changedSettings(mine[0], theirs[0]); len(changed) == 1 {
		return mine[0].kind + "." + changed[0]
	}
	return ""
}

// changedSettings names the settings in which two layers of one kind differ. A block
// such as a budget is one setting, and so is jitter with its width.
func changedSettings(a, b layer) []string {
	changed := map[string]bool{}
	for _, path := range slices.Concat(slices.Collect(maps.Keys(a.settings)), slices.Collect(maps.Keys(b.settings))) {
		name, _, _ := strings.Cut(path, ".")
		if name == "spread" || name == "extra" {
			name = "jitter"
		}
		if a.settings[path] != b.settings[path] {
			changed[name] = true
		}
	}
	return slices.Collect(maps.Keys(changed))
}

// cause names the difference in a sentence.
func (c contrast) cause() string {
	switch {
	case c.difference == "retry":
		if slices.ContainsFunc(layersOf(c.control.record), func(l layer) bool { return l.kind == "retry" }) {
			return "another retry layer"
		}
		return "retrying"
	case c.difference == "hedge":
		return "hedging"
	case strings.Contains(c.difference, "."):
		return "the choice of " + c.difference
	}
	return "the " + c.difference + " layer"
}
