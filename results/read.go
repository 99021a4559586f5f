package results

import (
	"errors"
	"fmt"

	"github.com/herdlab/herdlab/internal/keyhash"
	"github.com/herdlab/herdlab/internal/store"
)

// Read opens a saved run, given its folder or its run.json.
func Read(path string) (*Run, error) { return store.Load(path, store.Run, (*Run).Validate) }

// Validate checks what reports take for granted of a run. Read has called it.
// It also replaces the keys and users that an older run holds with today's labels.
func (r *Run) Validate() error {
	keyhash.HideSettings(r.Scenario.Conditions)
	r.Scenario.Source = keyhash.HideYAML(r.Scenario.Source)
	if r.Baseline != nil {
		keyhash.HideSettings(r.Baseline.Conditions)
		for _, s := range r.Baseline.Strategies {
			keyhash.HideSettings(s.Settings)
		}
	}
	if r.Format < 1 || r.Engine == "" || r.Scenario.Name == "" {
		return errors.New("it has no format, engine or scenario")
	}
	for _, s := range r.Strategies {
		if s == nil {
			return errors.New("a strategy is null")
		}
		keyhash.HideSettings(s.Settings)
		if !s.Timeline.isWhole() {
			return fmt.Errorf("the timeline of %q is not whole", s.Name)
		}
		for _, trial := range s.Trials {
			if sum(trial.Outcomes[:]) != trial.Calls {
				return fmt.Errorf("the outcomes of %q do not sum to its calls", s.Name)
			}
		}
	}
	return nil
}
