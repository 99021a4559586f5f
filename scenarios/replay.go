package scenarios

import (
	"crypto/sha256"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/luck"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/internal/timers"
	"github.com/herdlab/herdlab/internal/trafficcsv"
)

// Replay is traffic from a CSV file. Its earliest row is the stream's start.
type Replay struct {
	File    string  `yaml:"file" required:"true" short:"true" doc:"The CSV file, relative to the scenario's."`
	Time    string  `yaml:"time" doc:"The header of the column of times, where the file leaves that unclear."`
	Column  string  `yaml:"column" doc:"The header of the column of rates or counts, or none if each row is one call, where the file leaves that unclear."`
	Per     string  `yaml:"per" doc:"What that column holds, where the file leaves that unclear: calls per second, minute, hour or a duration such as 5m; row for a count; total for a running total. If each row is a call, the time over which equal timestamps are spread."`
	Series  string  `yaml:"series" doc:"Keep only the rows that have a cell with this text, or all to add up every series."`
	Decimal string  `yaml:"decimal" enum:"auto,point,comma" doc:"The decimal mark, where numbers such as 1,200 leave that unclear."`
	Speed   float64 `yaml:"speed" min:"0.001" max:"100000" doc:"Play the file this many times faster. Rates stay as they are; timestamps crowd together."`
	Scale   float64 `yaml:"scale" min:"0.000001" max:"100000" doc:"Multiply the number of calls by this."`
	SHA256  string  `yaml:"sha256" doc:"The file's checksum. A saved run has it, so that it is never replayed from a changed file."`

	times []time.Duration // sorted, from 0, after Speed
	rates []float64       // calls per second from each time to the next; nil if each time is a call
	end   time.Duration   // of the last rate
	// reading says how the file was read, before Speed and Scale.
	reading string
}

// SetDefaults plays the file as it is.
func (r *Replay) SetDefaults() { *r = Replay{Per: "auto", Decimal: "auto", Speed: 1, Scale: 1} }

// Validate checks Per.
func (r *Replay) Validate() error {
	if _, err := trafficcsv.ParsePer(r.Per); err != nil {
		return settings.Errorf("per", "%v", err)
	}
	return nil
}

// load reads the file, and adds its size to total.
func (r *Replay) load(total *int) error {
	data, err := settings.ReadAtMost(r.File, maxReplayed)
	*total += len(data)
	if *total > maxReplayed {
		err = fmt.Errorf("the scenario's files come to more than the limit of %d MiB", maxReplayed>>20)
	}
	if err != nil {
		return fmt.Errorf("cannot read the traffic to replay, %s: %w", r.File, cause(err))
	}
	sum := fmt.Sprintf("%x", sha256.Sum256(data))
	if r.SHA256 != "" && !strings.EqualFold(r.SHA256, sum) {
		return fmt.Errorf("%s has changed: its SHA-256 is %s, and the scenario asks for %s", r.File, sum, r.SHA256)
	}
	r.Per = strings.ToLower(r.Per)
	traffic, err := trafficcsv.Parse(r.File, data, trafficcsv.Options{Time: r.Time, Column: r.Column, Per: r.Per, Series: r.Series, Decimal: r.Decimal})
	if err != nil {
		return err
	}
	calls, peak := traffic.Totals()
	r.reading = fmt.Sprintf("%s, %s: %s in %s, peak %s", filepath.Base(r.File), traffic.Reading,
		render.Plural(int64(math.Round(calls)), "call"), render.Duration(traffic.End), render.Rate(peak))
	faster := func(d time.Duration) time.Duration { return time.Duration(math.Min(float64(d)/r.Speed, 1<<61)) }
	r.SHA256 = sum
	r.times, r.rates, r.end = traffic.Times, traffic.Rates, faster(traffic.End)
	for i := range r.times {
		r.times[i] = faster(r.times[i])
	}
	return nil
}

// replayNotes says how each replayed file was read, and if only its start is played.
func (s *Scenario) replayNotes() (notes []string) {
	for _, stream := range s.Traffic {
		r := stream.Replay
		if r == nil {
			continue
		}
		note := r.reading + "."
		if length := stream.end(s.Duration) - stream.From; length < r.end {
			note += fmt.Sprintf(" Only its first %s is played.", render.Duration(time.Duration(float64(length)*r.Speed)))
		}
		notes = append(notes, note)
	}
	return notes
}

func (r *Replay) describe() string {
	text := fmt.Sprintf("%s, which covers %s", filepath.Base(r.File), settings.FormatDuration(r.end.Round(time.Millisecond)))
	if r.Speed != 1 {
		text += fmt.Sprintf(" at %v× speed", r.Speed)
	}
	if r.Scale != 1 {
		text += fmt.Sprintf(", with %v× the calls", r.Scale)
	}
	return text
}

func (r *Replay) before(limit time.Duration) []time.Duration {
	n, _ := slices.BinarySearch(r.times, limit)
	return r.times[:n]
}

func (r *Replay) curve(start, end time.Duration) curve {
	i := -1
	return func() (piece, bool) {
		i++
		if i >= len(r.times) || start+r.times[i] >= end {
			return piece{}, false
		}
		to := r.end
		if i+1 < len(r.times) {
			to = r.times[i+1]
		}
		rate := r.rates[i] * r.Scale
		return piece{start + r.times[i], min(start+to, end), rate, rate}, true
	}
}

// timestampPacer yields the file's times, each as often as Scale asks, and then
// holds the rate of the scenario's last second.
func (t *Stream) timestampPacer(s *Scenario, draws luck.Source) pacer {
	r := t.Replay
	times := r.before(t.end(s.Duration) - t.From)
	closing := float64(len(times)-len(r.before(s.Duration-t.From-time.Second))) * r.Scale
	tail := curve(func() (piece, bool) {
		rate := closing
		closing = 0
		return piece{s.Duration, s.Horizon(), rate, rate}, rate > 0
	}).pace(false, draws)
	sent := -1.0
	return func() time.Duration {
		sent++
		if i := int(math.Floor(sent/r.Scale + 1e-9)); i < len(times) {
			return t.From + times[i]
		}
		if !t.outlasts(s) {
			return timers.Never
		}
		return tail()
	}
}
