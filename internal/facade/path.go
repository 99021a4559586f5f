package facade

import (
	"regexp"

	"github.com/herdlab/herdlab/internal/guard"
)

// Path is a route's template. Some services take their token in the path, as
// webhooks do, so it is written back without what could be one.
type Path string

// pathPart matches a variable, whose pattern may hold braces and slashes, or the text between.
var pathPart = regexp.MustCompile(`\{(?:[^{}]|\{[^{}]*\})*\}|[^/{]+`)

// Redacted returns the path as it may be written down. Its variables stay.
func (p Path) Redacted() string {
	return pathPart.ReplaceAllStringFunc(string(p), func(part string) string {
		if part[0] == '{' {
			return part
		}
		return guard.Segment(part)
	})
}

// MarshalText returns Redacted.
func (p Path) MarshalText() ([]byte, error) { return []byte(p.Redacted()), nil }

// UnmarshalText takes any text. Route.Validate checks it.
func (p *Path) UnmarshalText(text []byte) error {
	*p = Path(text)
	return nil
}
