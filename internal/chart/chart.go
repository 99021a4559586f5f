// Package chart turns runs into the data that the scripts of package render draw,
// and into sparklines for text.
package chart

import (
	"math"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/evidence"
	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

// Data holds all the charts of a run. Its size does not
// grow with the length of the run. Times are seconds, and rates are per second
// and per seed.
type Data struct {
	// End is where the time axis ends.
	End      float64 `json:"end"`
	Duration float64 `json:"duration"`
	Deadline float64 `json:"deadline"`
	// Top is the height of the load axis. A lone spike may go above it.
	Top     float64  `json:"top"`
	Windows []window `json:"windows"`
	Limits  []limit  `json:"limits"`
	Panels  []Panel  `json:"panels"`
	// Times are those at which each panel gives the share of calls answered.
	Times  []float64 `json:"times"`
	Points []point   `json:"points"`
}

type window struct {
	Label string  `json:"label"`
	Kind  string  `json:"kind"`
	From  float64 `json:"from"`
	To    float64 `json:"to"`
}

type limit struct {
	Label string  `json:"label"`
	Rate  float64 `json:"rate"`
}

type point struct {
	Name          string  `json:"name"`
	Amplification float64 `json:"amplification"`
	Success       float64 `json:"success"`
	Line          int     `json:"line"`
}

// Panel holds the charts of one strategy.
type Panel struct {
	Name     string `json:"name"`
	About    string `json:"about"`
	Headline string `json:"headline"`
	Figures  string `json:"figures"`
	// Peak labels a bar that is cut off.
	Peak     string         `json:"peak"`
	Caption  string         `json:"caption"`
	Tone     render.Tone    `json:"tone"`
	Load     *Load          `json:"load,omitempty"`
	Outcomes *outcomeShares `json:"outcomes,omitempty"`
	Answered []float64      `json:"answered,omitempty"`
}

type mark struct {
	At   float64 `json:"at"`
	Rate float64 `json:"rate"`
	Text string  `json:"text"`
}

const (
	loadPoints     = 1500
	outcomePoints  = 200
	answeredPoints = 160
	maxWindows     = 500
)

// OfRun returns a run's charts, with a panel for each strategy and no captions.
func OfRun(run *results.Run) *Data {
	end := End(run)
	data := newData(&run.Scenario, end.Seconds())
	data.Times = answerTimes(run)
	for i, s := range run.Strategies {
		value := func(m *metric.Metric) metric.Value { return m.Of(&run.Scenario, s) }
		p := NewPanel(s.Name, LoadOf(s, end, loadPoints), value)
		p.About = s.About
		if p.Load != nil && evidence.Frequent(s, results.Waves) {
			p.Load.MarkWaves()
			// The numbers must not give another count than the finding does.
			if perSeed := float64(s.Found(results.Waves).Count) / float64(len(s.Trials)); math.Round(perSeed) != float64(len(p.Load.Marks)) {
				p.Load.dropWaveNumbers()
			}
		}
		success, amplification := value(metric.Success), value(metric.Amplification)
		if success.Known() {
			p.Outcomes = outcomesOf(s, end)
			p.Answered = answeredWithin(s.Latency, float64(s.Total().Calls), data.Times)
		}
		if amplification.Known() {
			data.Points = append(data.Points, point{Name: p.Name, Amplification: amplification.Number, Success: success.Number, Line: i})
		}
		data.Panels = append(data.Panels, p)
	}
	data.fitTop()
	return data
}

// OfLoads returns charts of load alone, from panels that each have a Load. The
// scenario gives them its windows and limits, and may be nil.
func OfLoads(scenario *results.Scenario, panels []Panel) *Data {
	var end float64
	for _, p := range panels {
		end = max(end, p.Load.Step*float64(len(p.Load.First)))
	}
	if scenario == nil {
		scenario = &results.Scenario{Duration: time.Duration(end * float64(time.Second))}
	}
	data := newData(scenario, end)
	data.Panels = panels
	data.fitTop()
	return data
}

func newData(scenario *results.Scenario, end float64) *Data {
	data := &Data{
		End: end, Duration: scenario.Duration.Seconds(), Deadline: scenario.Deadline.Seconds(),
		Windows: []window{}, Limits: []limit{}, Panels: []Panel{}, Times: []float64{}, Points: []point{},
	}
	for _, w := range scenario.Windows[:min(len(scenario.Windows), maxWindows)] {
		data.Windows = append(data.Windows, window{Label: w.Label, Kind: w.Kind, From: w.From.Seconds(), To: w.To.Seconds()})
	}
	for _, c := range scenario.Capacities {
		data.Limits = append(data.Limits, limit{Label: c.Label, Rate: c.Rate})
	}
	return data
}

// NewPanel returns a panel that is headed by success, amplification and a peak.
func NewPanel(name string, load *Load, value func(*metric.Metric) metric.Value) Panel {
	p := Panel{Name: render.Plain(name), Load: load}
	if v := value(metric.Success); v.Known() {
		p.Headline = metric.Success.Format(v)
	}
	if v := value(metric.Peak); v.Known() {
		p.Peak = metric.Peak.Name + " " + metric.Peak.Format(v)
	}
	peak := metric.RetryPeak
	if !value(peak).Known() {
		peak = metric.Peak
	}
	var figures []string
	for _, m := range []*metric.Metric{metric.Amplification, peak} {
		if v := value(m); v.Known() {
			figures = append(figures, m.Name+" "+m.Format(v))
		}
	}
	p.Figures = strings.Join(figures, ",\n")
	return p
}

// End is when the last thing worth showing happened. A few attempts after
// the arrivals end are left out: the fall in load would look like a recovery.
func End(run *results.Run) time.Duration {
	end := results.PeakWindow
	for _, s := range run.Strategies {
		t := &s.Timeline
		last := t.Len()
		for last > 0 && t.First[last-1]+t.Retries[last-1]+t.Calls(last-1) == 0 {
			last--
		}
		until := time.Duration(last) * t.Step
		all := metric.SpanOf(s, 0, until).Attempts()
		afterArrivals := metric.SpanOf(s, run.Scenario.Duration, until).Attempts()
		if afterArrivals*20 < all && run.Scenario.Duration > 0 {
			until = min(until, run.Scenario.Duration)
		}
		end = max(end, until)
	}
	if end < run.Scenario.Duration && end > run.Scenario.Duration/10*9 {
		return run.Scenario.Duration
	}
	return end
}

// split cuts the time until end into at most the given number of equal spans.
func split(s *results.Strategy, end time.Duration, most int) (spans []metric.Span, length time.Duration) {
	step := metric.Step(s)
	steps := int((end + step - 1) / step)
	length = step * time.Duration(max((steps+most-1)/most, 1))
	for from := time.Duration(0); from < end; from += length {
		spans = append(spans, metric.SpanOf(s, from, from+length))
	}
	return spans, length
}
