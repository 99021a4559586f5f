package sweep

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
)

// Kind marks a run.json that holds a sweep.
const Kind = "sweep"

// Record is what a sweep saves. It holds counts and no conclusions, and nothing
// in it depends on the order or the place in which the trials ran, so records
// that each hold some of the trials can be joined with Add.
type Record struct {
	Kind    string `json:"kind"`
	Format  int    `json:"format"`
	Version string `json:"version,omitempty"`
	Command string `json:"command,omitempty"`
	// Shard is set if the record holds only that part of the trials.
	Shard *results.Shard `json:"shard,omitempty"`
	Plan
	// Points holds the whole grid, with the first axis changing fastest.
	Points []Point `json:"points"`
}

// Plan is what a sweep set out to do.
type Plan struct {
	// Scenario is as it was before the axes changed it.
	Scenario   results.Scenario `json:"scenario"`
	Axes       []Axis           `json:"axes"`
	Strategies []string         `json:"strategies"`
	Seeds      []uint64         `json:"seeds"`
	Metric     string           `json:"metric"`
	Expect     []string         `json:"expect,omitempty"`
	// Skipped holds the scenario's expectations that the sweep cannot judge.
	Skipped []string `json:"skipped,omitempty"`
}

// Point is one place in the grid.
type Point struct {
	// Scenario holds what metrics need, and none of the descriptions.
	Scenario results.Scenario `json:"scenario"`
	// Cells holds one entry for each strategy, all on the same seeds.
	Cells []Cell `json:"cells"`
	// Invalid says why trials were cut off.
	Invalid []string `json:"invalid,omitempty"`
}

// Cell is one strategy at one point.
type Cell struct {
	// Trials are in order of seed.
	Trials []results.Trial `json:"trials,omitempty"`
	// Latency is the results.Histogram of all the trials. It stays encoded, which
	// takes a tenth of the memory.
	Latency json.RawMessage `json:"latency,omitempty"`
}

func (c *Cell) histogram() (h results.Histogram, err error) {
	if c.Latency != nil {
		err = h.UnmarshalJSON(c.Latency)
	}
	return h, err
}

func (c *Cell) add(trials []results.Trial, latency results.Histogram) error {
	if len(trials) == 0 {
		return nil
	}
	all, err := c.histogram()
	if err != nil {
		return err
	}
	c.Trials = slices.Concat(c.Trials, trials)
	slices.SortFunc(c.Trials, func(a, b results.Trial) int { return cmp.Compare(a.Seed, b.Seed) })
	for i := 1; i < len(c.Trials); i++ {
		if seed := c.Trials[i].Seed; seed == c.Trials[i-1].Seed {
			return fmt.Errorf("seed %d is there twice", seed)
		}
	}
	latency.Add(all)
	c.Latency, err = latency.MarshalJSON()
	return err
}

// Add adds the trials of another record of the same plan. After an error, r
// must not be used.
func (r *Record) Add(other *Record) error {
	mine, _ := json.Marshal(r.Plan) // a plan holds nothing that JSON cannot
	theirs, _ := json.Marshal(other.Plan)
	if !slices.Equal(mine, theirs) {
		return errors.New("the records are of different sweeps: their scenarios, strategies or settings differ")
	}
	for i, point := range other.Points {
		r.Points[i].Invalid = slices.Sorted(slices.Values(slices.Concat(r.Points[i].Invalid, point.Invalid)))
		for j, cell := range point.Cells {
			latency, err := cell.histogram()
			if err == nil {
				err = r.Points[i].Cells[j].add(cell.Trials, latency)
			}
			if err != nil {
				return fmt.Errorf("at %s: %w", r.place(i), err)
			}
		}
	}
	return nil
}

// Partial reports whether trials are missing, other than those that were cut off.
func (r *Record) Partial() bool {
	for i, p := range r.Points {
		if len(p.Invalid) == 0 && len(p.Cells[0].Trials) < r.planned(i) {
			return true
		}
	}
	return false
}

// Encode returns the content of the sweep's run.json.
func (r *Record) Encode() ([]byte, error) {
	data, err := json.Marshal(r)
	return append(data, '\n'), err
}

// Decode reads what Encode wrote.
func Decode(data []byte) (*Record, error) {
	r := new(Record)
	err := json.Unmarshal(data, r)
	if err == nil {
		err = r.check()
	}
	if err != nil {
		return nil, fmt.Errorf("the sweep is damaged: %w", err)
	}
	return r, nil
}

func (r *Record) check() error {
	if r.Shard != nil && r.Shard.Count < 1 {
		return errors.New("it is a shard of none")
	}
	if err := r.Plan.check(); err != nil {
		return err
	}
	if len(r.Points) != r.size() {
		return fmt.Errorf("it has %d points for a grid of %d", len(r.Points), r.size())
	}
	for i, point := range r.Points {
		if len(point.Cells) != len(r.Strategies) {
			return fmt.Errorf("strategies are missing at %s", r.place(i))
		}
		for _, cell := range point.Cells {
			if _, err := cell.histogram(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Plan) check() error {
	switch {
	case len(p.Axes) < 1 || len(p.Axes) > 2:
		return fmt.Errorf("a sweep varies one or two settings, not %d", len(p.Axes))
	case len(p.Axes) == 2 && p.Axes[0].Path == p.Axes[1].Path:
		return fmt.Errorf("%s is varied twice", p.Axes[0].Path)
	case len(p.Strategies) == 0 || len(p.Seeds) == 0:
		return errors.New("a sweep needs a strategy and a seed")
	}
	for _, axis := range p.Axes {
		if err := axis.check(); err != nil {
			return fmt.Errorf("%s: %w", axis.Path, err)
		}
	}
	if trials := p.size() * len(p.Strategies) * len(p.Seeds); trials > results.MaxTrials {
		return fmt.Errorf("%d points × %d strategies × %d seeds are %d trials, more than the limit of %d", p.size(), len(p.Strategies), len(p.Seeds), trials, results.MaxTrials)
	}
	if _, err := report.FindMetric(p.Metric); err != nil {
		return err
	}
	_, err := p.expectations()
	return err
}

func (p *Plan) expectations() ([]*report.Expectation, error) {
	var all []*report.Expectation
	for _, text := range p.Expect {
		e, err := report.ParseExpectation(text)
		if err != nil {
			return nil, err
		}
		all = append(all, e)
	}
	return all, nil
}

// size returns the number of points.
func (p *Plan) size() int {
	size := 1
	for _, axis := range p.Axes {
		size *= len(axis.Values)
	}
	return size
}

// values returns each axis's value at a point.
func (p *Plan) values(point int) []string {
	var values []string
	for _, axis := range p.Axes {
		values = append(values, axis.Values[point%len(axis.Values)])
		point /= len(axis.Values)
	}
	return values
}
