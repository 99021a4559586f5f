package schema

// Baseline is the little that must be kept of a run to compare later ones with
// it. Lists of numbers are text with spaces
// between, so that each takes one line of a file under version control.
type Baseline struct {
	// Format has a key of its own, which tells a baseline with no "kind" from a run.
	Format   int    `json:"baseline_format"`
	Scenario string `json:"scenario"`
	Engine   Engine `json:"engine"`
	Seeds    string `json:"seeds"`
	// Invalid holds the reasons why the run could not be relied on.
	Invalid []string `json:"invalid,omitempty"`
	// Conditions is Scenario.Conditions, with the duration and the deadline.
	Conditions map[string]string  `json:"world"`
	Strategies []BaselineStrategy `json:"strategies"`
}

// BaselineStrategy is one strategy in a Baseline.
type BaselineStrategy struct {
	Name     string            `json:"name"`
	Settings map[string]string `json:"settings,omitempty"`
	// Metrics holds each figure as a report shows it.
	Metrics map[string]string `json:"metrics"`
	// PerSeed holds each metric's value on every seed, or once if all are equal.
	PerSeed map[string]string `json:"per_seed"`
	Load    *BaselineLoad     `json:"load,omitempty"`
}

// BaselineLoad sketches attempts per second over time, for a before-and-after chart.
type BaselineLoad struct {
	// Step is in seconds.
	Step    float64 `json:"step"`
	First   string  `json:"first"`
	Retries string  `json:"retries,omitempty"`
	Peak    string  `json:"peak,omitempty"`
	Waves   bool    `json:"waves,omitempty"`
}
