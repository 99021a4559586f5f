package client

// Shares is replaced by Traits.
//
//go:fix inline
func (s Strategy) Shares() bool { return s.Traits().Shares }

// Normalised is replaced by Traits.
//
//go:fix inline
func (s Strategy) Normalised() []string { return s.Traits().Normalise }

// DefaultShared is replaced by Default.
//
//go:fix inline
func DefaultShared() Shared { return *Default[Shared]() }

// Basic moves to package scenarios, its only user.
//
//go:fix inline
func Basic() []Strategy {
	return []Strategy{{Name: "none"}, {Name: "naive"}, {Name: "backoff"}, {Name: "backoff+jitter"}, {Name: "breaker"}}
}

// Entry is replaced by Names, Strategy.Describe and Strategy.IsImitation.
type Entry struct {
	Name, Description string
	Imitation         bool
}

// Catalogue is replaced by Names, Strategy.Describe and Strategy.IsImitation.
func Catalogue() []Entry {
	var entries []Entry
	for _, name := range Names() {
		s := Strategy{Name: name}
		entries = append(entries, Entry{name, s.Describe(), s.IsImitation()})
	}
	return entries
}
