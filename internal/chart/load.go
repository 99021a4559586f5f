package chart

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/herdlab/herdlab/results"
)

// Load is the rate of attempts in each step.
type Load struct {
	Step  float64   `json:"step"`
	First []float64 `json:"first"`
	// Retries is nil if they cannot be told from first attempts.
	Retries []float64 `json:"retries,omitempty"`
	// The peaks are nil if a step is so short that it hides nothing.
	Peak      []float64 `json:"peak,omitempty"`
	RetryPeak []float64 `json:"retry_peak,omitempty"`
	Marks     []mark    `json:"marks,omitempty"`
}

// LoadOf returns a strategy's load until end, in at most the given number of steps.
// It is nil if attempts were not seen.
func LoadOf(s *results.Strategy, end time.Duration, points int) *Load {
	if !s.Sees.Attempts || len(s.Trials) == 0 {
		return nil
	}
	spans, length := split(s, end, points)
	l := &Load{Step: length.Seconds()}
	for _, span := range spans {
		l.First = append(l.First, roundRate(span.MeanRate(span.First)))
		l.Retries = append(l.Retries, roundRate(span.MeanRate(span.Retries)))
		l.Peak = append(l.Peak, roundRate(span.HighestRate(span.Peak)))
		l.RetryPeak = append(l.RetryPeak, roundRate(span.HighestRate(span.RetryPeak)))
	}
	if length == results.PeakWindow {
		l.Peak, l.RetryPeak = nil, nil
	}
	if !s.Sees.Joined {
		l.Retries, l.RetryPeak = nil, nil
	}
	return l
}

// roundRate drops the digits of a rate that no chart could show.
func roundRate(rate float64) float64 {
	if rate >= 20 {
		return math.Round(rate)
	}
	return math.Round(rate*100) / 100
}

// heights returns the height of what is drawn in each step.
func (l *Load) heights() []float64 {
	if l.Peak != nil {
		return l.Peak
	}
	heights := slices.Clone(l.First)
	for i, retries := range l.Retries {
		heights[i] += retries
	}
	return heights
}

// MarkWaves labels the local maxima of retries. Call it only for a strategy that
// is known to make waves.
func (l *Load) MarkWaves() {
	const (
		radius      = 4 // steps on each side that a maximum must top
		maxNumbered = 6
		maxMarks    = 40
	)
	series := l.Retries
	if l.RetryPeak != nil {
		series = l.RetryPeak
	}
	heights := l.heights()
	highest := slices.Max(series)
	for i, retries := range series {
		from := max(i-radius, 0)
		near := series[from:min(i+radius+1, len(series))]
		isMaximum := from+slices.Index(near, slices.Max(near)) == i
		if isMaximum && retries >= highest/5 && retries > 3*slices.Min(near) && len(l.Marks) < maxMarks {
			l.Marks = append(l.Marks, mark{At: (float64(i) + 0.5) * l.Step, Rate: heights[i], Text: "wave " + strconv.Itoa(len(l.Marks)+1)})
		}
	}
	if len(l.Marks) > maxNumbered {
		l.dropWaveNumbers()
	}
}

func (l *Load) dropWaveNumbers() {
	for i := range l.Marks {
		l.Marks[i].Text = "▾"
	}
}

// fitTop sets the height of the shared axis. The axis holds first attempts, lasting
// load, marked waves and the median strategy's peak. A spike far above all those
// is cut off, since it would flatten everything else.
func (d *Data) fitTop() {
	var peaks []float64
	var mustShow float64
	var hasWaves bool
	for _, p := range d.Panels {
		if p.Load == nil {
			continue
		}
		heights := slices.Sorted(slices.Values(p.Load.heights()))
		peak := heights[len(heights)-1]
		lasting := heights[len(heights)*9/10]
		peaks = append(peaks, peak)
		mustShow = max(mustShow, lasting, slices.Max(p.Load.First))
		if len(p.Load.Marks) > 0 {
			hasWaves = true
			mustShow = max(mustShow, peak)
		}
	}
	if len(peaks) == 0 {
		return
	}
	slices.Sort(peaks)
	if len(peaks) > 2 || !hasWaves {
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
