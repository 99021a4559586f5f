package client

import (
	"fmt"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/settings"
)

// Describe says in one line what the strategy does, outermost layer first. For a
// strategy that is only a name it gives a general description; resolve it
// first to see the figures.
func (s Strategy) Describe() string {
	if n := s.find(catalogue); n != nil {
		return n.description
	}
	var parts []string
	for _, l := range withDefaults(s.Layers) {
		for _, field := range l.setFields() {
			parts = append(parts, field.describe())
		}
	}
	return strings.Join(parts, "; ")
}

// percent is a share that a description writes as a percentage.
type percent float64

func (p percent) String() string { return fmt.Sprintf("%.4g%%", float64(p)*100) }

// phrases collects the parts of one layer's description.
type phrases []string

func (p *phrases) add(format string, args ...any) {
	for i, arg := range args {
		if d, ok := arg.(time.Duration); ok {
			args[i] = settings.FormatDuration(d)
		}
	}
	*p = append(*p, fmt.Sprintf(format, args...))
}

func (p *phrases) addIf(wanted bool, format string, args ...any) {
	if wanted {
		p.add(format, args...)
	}
}

func (p phrases) String() string { return strings.Join(p, ", ") }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
