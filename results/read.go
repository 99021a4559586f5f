package results

import (
	"errors"
	"fmt"

	"github.com/herdlab/herdlab/internal/store"
)

// Read opens a saved run, given its folder or its run.json.
func Read(path string) (*Run, error) { return store.Load(path, store.Run, (*Run).Validate) }

// Validate checks what reports take for granted of a run. Read has called it.
func (r *Run) Validate() error {
	if r.Format < 1 || r.Engine == "" || r.Scenario.Name == "" {
		return errors.New("it has no format, engine or scenario")
	}
	for _, s := range r.Strategies {
		if s == nil {
			return errors.New("a strategy is null")
		}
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
