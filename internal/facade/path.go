package facade

import "github.com/herdlab/herdlab/internal/guard"

// Path is a route's template. Some services take their token in the path, as
// webhooks do, so it is written back without what could be one.
type Path string

// Redacted returns the path as it may be written down. Its variables stay.
func (p Path) Redacted() string { return guard.Path(string(p)) }

// MarshalText returns Redacted.
func (p Path) MarshalText() ([]byte, error) { return []byte(p.Redacted()), nil }

// UnmarshalText takes any text. Route.Validate checks it.
func (p *Path) UnmarshalText(text []byte) error {
	*p = Path(text)
	return nil
}
