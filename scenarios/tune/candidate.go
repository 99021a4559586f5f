package tune

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/montanaflynn/stats"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios/sim"
)

// Candidate is a policy that was tried, with its figures on the search's seeds.
type Candidate struct {
	Policy Policy `json:"policy"`
	// Meets is whether the expectations held in every scenario.
	Meets bool `json:"meets"`
	// Complication is the share by which it was handicapped for not being plain.
	Complication float64 `json:"complication"`
	// Figures has an entry for each scenario.
	Figures []Figures `json:"figures"`

	depth depth
	score score
}

// Figures place a candidate in the trade-off.
type Figures struct {
	Seeds         int     `json:"seeds"`
	Success       float64 `json:"success"`
	Amplification float64 `json:"amplification"`
}

// score ranks candidates, by each field in turn. Lower is better.
type score struct {
	shortfall float64 // from the expectations
	stuck     float64 // scenarios in which it does not recover, though it could
	risk      float64 // of missing an expectation on other seeds
	cost      float64 // the objective, with a charge for complication
	load      float64 // amplification, likewise
}

func (a *Candidate) compare(b *Candidate) int {
	x, y := a.score, b.score
	return cmp.Or(cmp.Compare(x.shortfall, y.shortfall), cmp.Compare(x.stuck, y.stuck), cmp.Compare(x.risk, y.risk),
		cmp.Compare(x.cost, y.cost), cmp.Compare(x.load, y.load))
}

// judge simulates a policy in every scenario.
func (s *search) judge(ctx context.Context, p Policy, d depth, workers int) (*Candidate, error) {
	strategy, err := p.Strategy(s.name)
	if err != nil {
		return nil, err
	}
	c := &Candidate{Policy: p, Complication: s.space.complication(p), depth: d}
	for _, w := range s.worlds {
		run, err := w.simulate(ctx, []client.Strategy{strategy}, sim.Options{Seeds: w.seeds[d], Workers: workers})
		if err != nil {
			return nil, err
		}
		if !run.Valid() {
			c.score.shortfall = math.Inf(1)
		}
		mine := run.Strategies[0]
		of := func(m *report.Metric) report.Value { return m.Of(&w.record, mine) }
		run.Strategies = slices.Concat(run.Strategies, w.others[d])
		for _, e := range w.expect {
			result := e.Evaluate(run)[0]
			c.score.shortfall += result.Shortfall()
			c.score.risk += w.risk(e, result, mine, run.Strategy(e.Other))
		}
		if w.recovers && !of(report.Recovery).Known() {
			c.score.stuck++
		}
		c.score.cost += costOf(s.objective, of(s.objective))
		c.score.load += of(report.Amplification).Number
		c.Figures = append(c.Figures, Figures{len(mine.Trials), of(report.Success).Number, of(report.Amplification).Number})
	}
	c.score.cost *= 1 + c.Complication
	c.score.load *= 1 + c.Complication
	c.Meets = c.score.shortfall == 0
	return c, nil
}

// costOf makes lower better. Each metric that is better higher is a share.
func costOf(m *report.Metric, v report.Value) float64 {
	switch {
	case v.State == report.Never, !v.Known() && needsAnswers(m):
		return math.Inf(1) // it never recovered, or never answered
	case v.Known() && m.HigherIsBetter:
		return 1 - v.Number
	}
	return v.Number
}

// needsAnswers reports whether a metric is a time to an answer.
func needsAnswers(m *report.Metric) bool {
	return slices.Contains([]*report.Metric{report.P50, report.P95, report.P99, report.LastAnswer}, m)
}

// caution is how many standard errors a candidate should clear a bound by. The
// best of many candidates is likely to have been lucky, so this is on the high side.
const caution = 2.5

// risk is 0 if an expectation is met by more than could be luck, here and again on
// as many unseen seeds. Otherwise it is the part of that margin that is missing.
func (w *world) risk(e *report.Expectation, result report.Result, mine, other *results.Strategy) float64 {
	if result.Status != report.Passed || !strings.ContainsAny(e.Operator, "<>") {
		return 0
	}
	var theirs []report.Value
	if other != nil {
		theirs = e.Metric.PerSeed(&w.record, other)
	}
	var sample []float64
	for i, v := range e.Metric.PerSeed(&w.record, mine) {
		if other != nil {
			v.Number -= e.Factor * theirs[i].Number
		}
		if v.Known() {
			sample = append(sample, v.Number)
		}
	}
	if len(sample) < 2 {
		return 0
	}
	deviation, _ := stats.StandardDeviationSample(sample) // fails only on an empty sample
	// A window holds fewer calls than the whole run, and so varies more.
	window := cmp.Or(e.Every, cmp.Or(e.To, w.record.Duration)-e.From)
	margin := caution * deviation * math.Sqrt(2/float64(len(w.seeds[examined]))*float64(w.record.Duration)/float64(window))
	if slack := math.Abs(result.Value.Number - result.Bound.Number); margin > 1e-12 && slack < margin {
		return 1 - slack/margin
	}
	return 0
}

// overall returns the means over the scenarios.
func (a *Candidate) overall() (mean Figures) {
	for _, f := range a.Figures {
		mean.Success += f.Success / float64(len(a.Figures))
		mean.Amplification += f.Amplification / float64(len(a.Figures))
	}
	return mean
}

// handicapped is overall with a charge for complication, so that of two policies
// that do about as well, the plainer is on the frontier.
func (a *Candidate) handicapped() Figures {
	mean := a.overall()
	return Figures{Success: mean.Success * (1 - a.Complication/4), Amplification: mean.Amplification * (1 + a.Complication)}
}

// frontier returns the candidates that no other beats on both success and load,
// from the least load up.
func frontier(all []*Candidate, of func(*Candidate) Figures) []*Candidate {
	sorted := slices.SortedStableFunc(slices.Values(all), func(a, b *Candidate) int {
		x, y := of(a), of(b)
		return cmp.Or(cmp.Compare(x.Amplification, y.Amplification), cmp.Compare(y.Success, x.Success))
	})
	var best []*Candidate
	for _, c := range sorted {
		if len(best) == 0 || of(c).Success > of(best[len(best)-1]).Success {
			best = append(best, c)
		}
	}
	return best
}
