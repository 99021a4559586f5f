// Package schema holds the parts of a saved run that only herdlab's own commands
// read. Package results has the rest.
package schema

import "time"

// Engine is results.Engine.
type Engine string

// TrialPeaks is one trial's Timeline.Peak and Timeline.RetryPeak. A sum over
// trials cannot stand in for them, as each trial peaks in a step of its own.
type TrialPeaks struct {
	Step     time.Duration `json:"step"`
	Attempts []int64       `json:"attempts"`
	Retries  []int64       `json:"retries"`
}
