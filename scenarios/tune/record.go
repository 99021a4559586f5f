package tune

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
)

// Kind marks a run.json that holds a search.
const Kind = "tune"

// Record is what a search saves.
type Record struct {
	Kind    string `json:"kind"`
	Format  int    `json:"format"`
	Version string `json:"version,omitempty"`
	Command string `json:"command,omitempty"`
	// Name is what the chosen policy is called as a strategy.
	Name      string `json:"name"`
	Objective string `json:"objective"`
	// Seeds are those that the search was given.
	Seeds []uint64 `json:"seeds"`
	// Tried counts the candidates as Options.Candidates does: without the few
	// simpler forms of the leader that are tried last.
	Tried int `json:"tried"`
	// OutOfTime marks a search that the time budget ended, and Partial one that was
	// interrupted, whose choice is not confirmed.
	OutOfTime  bool         `json:"out_of_time,omitempty"`
	Partial    bool         `json:"partial,omitempty"`
	Candidates []*Candidate `json:"candidates"`
	// Choice is the index of the best candidate, or -1 if there are none.
	Choice int `json:"choice"`
	// Runs holds for each scenario its expectations, and the named strategies and the
	// choice on seeds that the search never saw.
	Runs []*results.Run `json:"runs"`
}

// Encode returns the content of the search's run.json.
func (r *Record) Encode() ([]byte, error) {
	data, err := json.Marshal(r)
	return append(data, '\n'), err
}

// Decode reads what Encode wrote.
func Decode(data []byte) (*Record, error) {
	var file struct {
		Record
		Runs []json.RawMessage `json:"runs"`
	}
	err := json.Unmarshal(data, &file)
	r := &file.Record
	for i := 0; i < len(file.Runs) && err == nil; i++ {
		var run *results.Run
		run, err = results.Decode(file.Runs[i])
		r.Runs = append(r.Runs, run)
	}
	if err == nil {
		err = r.check()
	}
	if err != nil {
		return nil, fmt.Errorf("the search is damaged: %w", err)
	}
	return r, nil
}

func (r *Record) check() error {
	switch {
	case len(r.Runs) == 0 || len(r.Seeds) == 0:
		return errors.New("it has no scenarios or no seeds")
	case r.Choice < -1 || r.Choice >= len(r.Candidates) || r.Choice < 0 && (!r.Partial || len(r.Candidates) > 0):
		return errors.New("its choice is not among its candidates")
	case slices.ContainsFunc(r.Candidates, func(c *Candidate) bool { return c == nil || len(c.Figures) != len(r.Runs) }):
		return errors.New("a candidate's figures are missing")
	case !r.Partial && slices.ContainsFunc(r.Runs, func(run *results.Run) bool { return run.Strategy(r.Name) == nil || len(run.Seeds) == 0 }):
		return errors.New("its choice was not run in every scenario")
	}
	_, err := report.FindMetric(r.Objective)
	return err
}
