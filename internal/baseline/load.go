package baseline

import (
	"slices"
	"time"

	"github.com/herdlab/herdlab/internal/chart"
	"github.com/herdlab/herdlab/internal/evidence"
	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/internal/schema"
	"github.com/herdlab/herdlab/results"
)

// loadPoints is the most steps of load that a baseline keeps for its chart.
const loadPoints = 160

// writeLoad returns nil if attempts were not seen.
func writeLoad(s *results.Strategy, end time.Duration) *schema.BaselineLoad {
	l := chart.LoadOf(s, end, loadPoints)
	if l == nil {
		return nil
	}
	return &schema.BaselineLoad{
		Step: l.Step, First: writeRates(l.First), Retries: writeRates(l.Retries), Peak: writeRates(l.Peak),
		Waves: evidence.Frequent(s, results.Waves),
	}
}

// readLoad returns nil if the saved load is missing or damaged.
func readLoad(saved *schema.BaselineLoad) *chart.Load {
	if saved == nil || saved.Step <= 0 {
		return nil
	}
	first := readRates(saved.First, 1)
	steps := len(first)
	l := &chart.Load{Step: saved.Step, First: first, Retries: readRates(saved.Retries, steps), Peak: readRates(saved.Peak, steps)}
	if steps == 0 || l.Retries != nil && len(l.Retries) != steps || l.Peak != nil && len(l.Peak) != steps {
		return nil
	}
	if saved.Waves && l.Retries != nil {
		l.MarkWaves()
	}
	return l
}

// writeRates writes a series of zeros as a single "0".
func writeRates(rates []float64) string {
	if len(rates) > 0 && slices.Max(rates) == 0 {
		return "0"
	}
	return writeNumbers(rates)
}

// readRates reads "0" as that many steps of zero. It returns nil for text that it cannot read.
func readRates(text string, steps int) []float64 {
	if text == "0" {
		return make([]float64, steps)
	}
	values, err := readValues(text)
	if err != nil || len(values) == 0 {
		return nil
	}
	return metric.KnownNumbers(values)
}

// charts has a panel before and a panel after for each strategy that changed.
func (c *Comparison) charts() *chart.Data {
	var panels []chart.Panel
	add := func(name string, saved *schema.BaselineLoad, values map[*metric.Metric]metric.Value) {
		if load := readLoad(saved); load != nil {
			panels = append(panels, chart.NewPanel(name, load, func(m *metric.Metric) metric.Value { return values[m] }))
		}
	}
	for _, s := range c.Strategies {
		if s.before == nil || s.after == nil || s.Judgement == Same || s.Judgement == NotCompared || s.Judgement == Unclear {
			continue
		}
		before, after := map[*metric.Metric]metric.Value{}, map[*metric.Metric]metric.Value{}
		for _, change := range s.Metrics {
			before[change.metric] = change.Before
			after[change.metric] = change.After
		}
		add(s.Name+", before", s.before.Load, before)
		add(s.Name+", after", s.after.Load, after)
	}
	return chart.OfLoads(c.scenario, panels)
}
