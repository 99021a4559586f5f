package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

// ChartData is what the chart script in package render draws. Its size does not
// grow with the length of the run. Times are seconds, and rates are per second
// and per seed.
type ChartData struct {
	// End is where the time axis ends.
	End      float64 `json:"end"`
	Duration float64 `json:"duration"`
	Deadline float64 `json:"deadline"`
	// Top is the height of the load axis. A lone spike may go above it.
	Top     float64       `json:"top"`
	Windows []chartWindow `json:"windows"`
	Limits  []chartLimit  `json:"limits"`
	Panels  []panel       `json:"panels"`
	// Times are those at which each panel gives the share of calls answered.
	Times  []float64    `json:"times"`
	Points []chartPoint `json:"points"`
}

type chartWindow struct {
	Label string  `json:"label"`
	Kind  string  `json:"kind"`
	From  float64 `json:"from"`
	To    float64 `json:"to"`
}

type chartLimit struct {
	Label string  `json:"label"`
	Rate  float64 `json:"rate"`
}

type chartPoint struct {
	Name          string  `json:"name"`
	Amplification float64 `json:"amplification"`
	Success       float64 `json:"success"`
	Line          int     `json:"line"`
}

type panel struct {
	Name     string         `json:"name"`
	About    string         `json:"about"`
	Headline string         `json:"headline"`
	Figures  string         `json:"figures"`
	Caption  string         `json:"caption"`
	Tone     render.Tone    `json:"tone"`
	Load     *load          `json:"load,omitempty"`
	Outcomes *outcomeShares `json:"outcomes,omitempty"`
	Answered []float64      `json:"answered,omitempty"`
}

// load is the rate of attempts in each step.
type load struct {
	Step  float64   `json:"step"`
	First []float64 `json:"first"`
	// Retries is nil if they cannot be told from first attempts.
	Retries []float64 `json:"retries,omitempty"`
	// The peaks are nil if a step is so short that it hides nothing.
	Peak      []float64 `json:"peak,omitempty"`
	RetryPeak []float64 `json:"retry_peak,omitempty"`
	Marks     []mark    `json:"marks,omitempty"`
}

type mark struct {
	At   float64 `json:"at"`
	Rate float64 `json:"rate"`
	Text string  `json:"text"`
}

type outcomeShares struct {
	Step   float64              `json:"step"`
	Shares map[string][]float64 `json:"shares"`
	// Total gives the shares of the whole run in words.
	Total string `json:"total"`
	Marks []mark `json:"marks,omitempty"`
}

const (
	loadPoints     = 1500
	outcomePoints  = 200
	answeredPoints = 160
	mostWindows    = 500
)

// Charts returns the data for a run's charts. With a Summary in hand, its
// Charts method saves the work of making another.
func Charts(run *results.Run) *ChartData { return Summarise(run).Charts() }

// Charts returns the data for the run's charts.
func (s *Summary) Charts() *ChartData {
	scenario, end := &s.run.Scenario, shownUntil(s.run)
	data := emptyCharts(scenario, end)
	data.Times = answerTimes(s.run)
	for i, strategy := range s.Strategies {
		p := panel{Name: render.Plain(strategy.Name), About: strategy.record.About}
		p.Caption, p.Tone = s.caption(strategy)
		p.describe(strategy.Metrics)
		if p.Load = loadOf(strategy.record, end, loadPoints); p.Load != nil && found(strategy.record, results.Waves) {
			p.Load.markWaves()
		}
		if strategy.has(Success) {
			p.Outcomes = outcomesOf(strategy.record, end)
			p.Answered = answeredWithin(strategy.record.Latency, strategy.Calls.Number, data.Times)
		}
		if strategy.has(Amplification) {
			data.Points = append(data.Points, chartPoint{p.Name, strategy.number(Amplification), strategy.number(Success), i})
		}
		data.Panels = append(data.Panels, p)
	}
	data.fitTop()
	return data
}

func emptyCharts(scenario *results.Scenario, end time.Duration) *ChartData {
	data := &ChartData{
		End: end.Seconds(), Duration: scenario.Duration.Seconds(), Deadline: scenario.Deadline.Seconds(),
		Windows: []chartWindow{}, Limits: []chartLimit{}, Panels: []panel{}, Times: []float64{}, Points: []chartPoint{},
	}
	for _, w := range scenario.Windows[:min(len(scenario.Windows), mostWindows)] {
		data.Windows = append(data.Windows, chartWindow{w.Label, w.Kind, w.From.Seconds(), w.To.Seconds()})
	}
	for _, c := range scenario.Capacities {
		data.Limits = append(data.Limits, chartLimit{c.Label, c.Rate})
	}
	return data
}

func (p *panel) describe(metrics map[string]Value) {
	if v := metrics[Success.Name]; v.Known() {
		p.Headline = Success.Format(v)
	}
	var figures []string
	for _, m := range []*Metric{Amplification, RetryPeak, Peak} {
		if v := metrics[m.Name]; v.Known() && (m != Peak || !metrics[RetryPeak.Name].Known()) {
			figures = append(figures, m.Name+" "+m.Format(v))
		}
	}
	p.Figures = strings.Join(figures, ",\n")
}

// shownUntil is when the last thing worth showing happened. A few attempts after
// the arrivals end are left out: the fall in load would look like a recovery.
func shownUntil(run *results.Run) time.Duration {
	end := results.PeakWindow
	for _, s := range run.Strategies {
		t := &s.Timeline
		last := t.Len()
		for last > 0 && t.First[last-1]+t.Retries[last-1]+t.Calls(last-1) == 0 {
			last--
		}
		until := time.Duration(last) * t.Step
		if all := spanOf(s, 0, until).attempts(); spanOf(s, run.Scenario.Duration, until).attempts()*20 < all && run.Scenario.Duration > 0 {
			until = min(until, run.Scenario.Duration)
		}
		end = max(end, until)
	}
	if end < run.Scenario.Duration && end > run.Scenario.Duration/10*9 {
		return run.Scenario.Duration
	}
	return end
}

// eachSpan cuts the time until end into at most the given number of equal spans.
func eachSpan(s *results.Strategy, end time.Duration, most int, do func(span)) (length time.Duration) {
	step := max(s.Timeline.Step, results.PeakWindow)
	steps := int((end + step - 1) / step)
	length = step * time.Duration(max((steps+most-1)/most, 1))
	for from := time.Duration(0); from < end; from += length {
		do(spanOf(s, from, from+length))
	}
	return length
}

func loadOf(s *results.Strategy, end time.Duration, points int) *load {
	if !s.Sees.Attempts || len(s.Trials) == 0 {
		return nil
	}
	l := &load{}
	length := eachSpan(s, end, points, func(s span) {
		seconds := s.trials * float64(max(s.to-s.from, 1)) * max(s.Step, results.PeakWindow).Seconds()
		l.First = append(l.First, shorten(float64(s.sum(s.First))/seconds))
		l.Retries = append(l.Retries, shorten(float64(s.sum(s.Retries))/seconds))
		l.Peak = append(l.Peak, shorten(s.peak(s.Peak)))
		l.RetryPeak = append(l.RetryPeak, shorten(s.peak(s.RetryPeak)))
	})
	if l.Step = length.Seconds(); length == results.PeakWindow {
		l.Peak, l.RetryPeak = nil, nil
	}
	if !s.Sees.Joined {
		l.Retries, l.RetryPeak = nil, nil
	}
	return l
}

// shorten drops the digits of a rate that no chart could show.
func shorten(rate float64) float64 {
	if rate >= 20 {
		return math.Round(rate)
	}
	return math.Round(rate*100) / 100
}

// tops returns the height of what is drawn in each step.
func (l *load) tops() []float64 {
	if l.Peak != nil {
		return l.Peak
	}
	tops := slices.Clone(l.First)
	for i, retries := range l.Retries {
		tops[i] += retries
	}
	return tops
}

// markWaves labels the highest crests of a strategy that is known to make waves.
func (l *load) markWaves() {
	const apart, numbered, most = 4, 6, 40
	series := l.Retries
	if l.RetryPeak != nil {
		series = l.RetryPeak
	}
	tops, highest := l.tops(), slices.Max(series)
	for i, retries := range series {
		from := max(i-apart, 0)
		near := series[from:min(i+apart+1, len(series))]
		crest := from+slices.Index(near, slices.Max(near)) == i
		if crest && retries >= highest/5 && retries > 3*slices.Min(near) && len(l.Marks) < most {
			l.Marks = append(l.Marks, mark{(float64(i) + 0.5) * l.Step, tops[i], "wave " + strconv.Itoa(len(l.Marks)+1)})
		}
	}
	for i := 0; len(l.Marks) > numbered && i < len(l.Marks); i++ {
		l.Marks[i].Text = "▾"
	}
}

// fitTop sets the height of the shared axis. It cuts off a spike that towers
// over the first attempts, any lasting load, the waves and the typical strategy,
// since that would flatten everything else.
func (d *ChartData) fitTop() {
	var peaks []float64
	var mustShow float64
	for _, p := range d.Panels {
		if p.Load == nil {
			continue
		}
		tops := slices.Sorted(slices.Values(p.Load.tops()))
		peak, lasting := tops[len(tops)-1], tops[len(tops)*9/10]
		peaks, mustShow = append(peaks, peak), max(mustShow, lasting, slices.Max(p.Load.First))
		if len(p.Load.Marks) > 0 {
			mustShow = max(mustShow, peak)
		}
	}
	if len(peaks) == 0 {
		return
	}
	slices.Sort(peaks)
	if len(peaks) > 2 || !slices.ContainsFunc(d.Panels, func(p panel) bool { return p.Load != nil && len(p.Load.Marks) > 0 }) {
		mustShow = max(mustShow, peaks[len(peaks)/2])
	}
	d.Top = mustShow
	for _, peak := range peaks {
		if peak <= 2.5*mustShow {
			d.Top = max(d.Top, peak)
		}
	}
	for _, limit := range d.Limits {
		if limit.Rate <= 3*d.Top {
			d.Top = max(d.Top, 1.1*limit.Rate)
		}
	}
}

// outcomesOf uses steps long enough to hold a dozen calls, or shares would be noise.
func outcomesOf(s *results.Strategy, end time.Duration) *outcomeShares {
	total := s.Total()
	o := &outcomeShares{Shares: map[string][]float64{}}
	var crowds []float64
	o.Step = eachSpan(s, end, int(min(max(total.Calls/12, 20), outcomePoints)), func(s span) {
		calls := s.calls()
		crowds = append(crowds, float64(calls)/float64(total.Calls))
		for outcome := range results.NumOutcomes {
			if name := outcome.String(); total.Outcomes[outcome] > 0 {
				share := ratio(s.sum(s.Outcomes[outcome]), calls).Number
				o.Shares[name] = append(o.Shares[name], math.Round(share*1000)/1000)
			}
		}
	}).Seconds()
	// A burst is a sliver of the time axis, however many calls it holds.
	for i, share := range crowds {
		if share >= 0.1 && share*float64(len(crowds)) >= 8 {
			o.Marks = append(o.Marks, mark{At: float64(i+1) * o.Step, Text: fmt.Sprintf("← %.0f%% of all calls", 100*share)})
		}
	}
	var parts []string
	for outcome := results.OK + 1; outcome < results.NumOutcomes; outcome++ {
		if n := total.Outcomes[outcome]; n > 0 {
			parts = append(parts, render.Percent(ratio(n, total.Calls).Number)+" "+outcome.String())
		}
	}
	o.Total = cmp.Or(strings.Join(parts, ", "), "all ok")
	return o
}

// answerTimes spreads times evenly on a log scale, over the answers and the deadline.
func answerTimes(run *results.Run) []float64 {
	deadline := max(run.Scenario.Deadline, time.Millisecond).Seconds()
	first, last := deadline/10, 0.0
	for _, s := range run.Strategies {
		if s.Latency.Count() > 0 {
			first, last = min(first, s.Latency.Quantile(0.001).Seconds()), max(last, s.Latency.Quantile(1).Seconds())
		}
	}
	first, last = max(first/1.5, 1e-4), max(last, deadline)*1.3
	times := make([]float64, answeredPoints)
	for i := range times {
		times[i] = render.Round(first*math.Pow(last/first, float64(i)/(answeredPoints-1)), 4)
	}
	return times
}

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
