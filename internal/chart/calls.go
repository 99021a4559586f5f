package chart

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

type outcomeShares struct {
	Step   float64              `json:"step"`
	Shares map[string][]float64 `json:"shares"`
	// Total gives the shares of the whole run in words.
	Total string `json:"total"`
	Marks []mark `json:"marks,omitempty"`
}

// outcomesOf uses steps long enough to hold a dozen calls, or shares would be noise.
func outcomesOf(s *results.Strategy, end time.Duration) *outcomeShares {
	total := s.Total()
	spans, length := split(s, end, int(min(max(total.Calls/12, 20), outcomePoints)))
	o := &outcomeShares{Step: length.Seconds(), Shares: map[string][]float64{}}
	for i, span := range spans {
		calls := span.Calls()
		for outcome := range results.NumOutcomes {
			if name := outcome.String(); total.Outcomes[outcome] > 0 {
				share := metric.Quotient(span.Sum(span.Outcomes[outcome]), calls).Number
				o.Shares[name] = append(o.Shares[name], math.Round(share*1000)/1000)
			}
		}
		// A burst takes little of the time axis however many calls it holds, so it gets a label.
		if share := float64(calls) / float64(total.Calls); share >= 0.1 && share*float64(len(spans)) >= 8 {
			o.Marks = append(o.Marks, mark{At: float64(i+1) * o.Step, Text: fmt.Sprintf("← %.0f%% of all calls", 100*share)})
		}
	}
	var parts []string
	for outcome := results.OK + 1; outcome < results.NumOutcomes; outcome++ {
		if share := ShareOf(s, outcome); share > 0 {
			parts = append(parts, render.Percent(share)+" "+outcome.String())
		}
	}
	o.Total = cmp.Or(strings.Join(parts, ", "), "all ok")
	return o
}

// ShareOf returns the share of calls that had an outcome. It is a mean over the seeds,
// as the metrics success and degraded_share are.
func ShareOf(s *results.Strategy, outcome results.Outcome) float64 {
	var shares []metric.Value
	for i := range s.Trials {
		shares = append(shares, metric.Quotient(s.Trials[i].Outcomes[outcome], s.Trials[i].Calls))
	}
	return metric.Mean(shares).Number
}

// answerTimes spreads times evenly on a log scale, over the answers and the deadline.
func answerTimes(run *results.Run) []float64 {
	deadline := max(run.Scenario.Deadline, time.Millisecond).Seconds()
	first, last := deadline/10, 0.0
	for _, s := range run.Strategies {
		if s.Latency.Count() > 0 {
			first = min(first, s.Latency.Quantile(0.001).Seconds())
			last = max(last, s.Latency.Quantile(1).Seconds())
		}
	}
	first = max(first/1.5, 1e-4)
	last = max(last, deadline) * 1.3
	times := make([]float64, answeredPoints)
	for i := range times {
		times[i] = render.Round(first*math.Pow(last/first, float64(i)/(answeredPoints-1)), 4)
	}
	return times
}

// answeredWithin returns the share of all calls that were answered within each time.
func answeredWithin(latency results.Histogram, calls float64, times []float64) []float64 {
	shares := make([]float64, len(times))
	for d, n := range latency.All() {
		if i, _ := slices.BinarySearch(times, d.Seconds()); i < len(times) {
			shares[i] += float64(n) / calls
		}
	}
	var sum float64
	for i, share := range shares {
		sum += share
		shares[i] = math.Round(sum*1e4) / 1e4
	}
	return shares
}
