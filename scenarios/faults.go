package scenarios

import (
	"net/http"
	"slices"
	"time"

	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/settings"
)

// SetRate429 has the provider answer a share of attempts with 429 throughout, in place
// of any 429s that it injected before.
func (s *Scenario) SetRate429(share float64) error {
	fault := s.takeFaults(func(f fakeprovider.Fault) bool {
		return f.Kind == fakeprovider.Status && f.Status == http.StatusTooManyRequests
	})
	if share == 0 {
		return nil
	}
	fault.Kind, fault.Status, fault.Share = fakeprovider.Status, http.StatusTooManyRequests, &share
	return s.addFault(fault)
}

// SetOutage replaces the provider's outages with one that strikes every attempt at the
// given time, and answers as the first of them did. If from and to are equal there is none.
func (s *Scenario) SetOutage(from, to time.Duration) error {
	fault := s.takeFaults(func(f fakeprovider.Fault) bool { return f.Kind == fakeprovider.Outage })
	if from == to {
		return nil
	}
	fault.Kind, fault.From, fault.To = fakeprovider.Outage, from, &to
	return s.addFault(fault)
}

// takeFaults removes the faults that match. It returns a new one that answers as the
// first did, and keeps nothing of when that struck, or what.
func (s *Scenario) takeFaults(match func(fakeprovider.Fault) bool) (fault fakeprovider.Fault) {
	fault.SetDefaults()
	if i := slices.IndexFunc(s.Provider.Faults, match); i >= 0 {
		old := &s.Provider.Faults[i]
		fault.Mode, fault.Status, fault.RetryAfter = old.Mode, old.Status, old.RetryAfter
	}
	s.Provider.Faults = slices.DeleteFunc(slices.Clone(s.Provider.Faults), match)
	return fault
}

func (s *Scenario) addFault(fault fakeprovider.Fault) error {
	s.Provider.Faults = append(s.Provider.Faults, fault)
	return settings.Check(&fault)
}
