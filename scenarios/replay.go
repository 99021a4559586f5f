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
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/internal/timers"
	"github.com/herdlab/herdlab/internal/trafficcsv"
)

// Replay is traffic from a CSV file. Its earliest row is the stream's start.
type Replay struct {
	File   string  `yaml:"file" required:"true" short:"true" doc:"The CSV file, relative to the scenario's."`
	Time   string  `yaml:"time" doc:"The header of the column of times, where the file leaves that unclear."`
	Column string  `yaml:"column" doc:"The header of the column of rates or counts, or none if each row is one call, where the file leaves that unclear."`
	Per    string  `yaml:"per" enum:"auto,second,minute,hour,row" doc:"What that column counts calls per, where its header leaves that unclear."`
	Speed  float64 `yaml:"speed" min:"0.001" max:"100000" doc:"Play the file this many times faster. Rates stay as they are; timestamps crowd together."`
	Scale  float64 `yaml:"scale" min:"0.000001" max:"100000" doc:"Multiply the number of calls by this."`
	SHA256 string  `yaml:"sha256" doc:"The file's checksum. A saved run has it, so that it is never replayed from a changed file."`

	times []time.Duration // sorted, from 0, after Speed
	rates []float64       // calls per second from each time to the next; nil if each time is a call
	end   time.Duration   // of the last rate
}

// SetDefaults plays the file as it is.
func (r *Replay) SetDefaults() { r.Per, r.Speed, r.Scale = "auto", 1, 1 }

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
	traffic, err := trafficcsv.Parse(r.File, data, trafficcsv.Options{Time: r.Time, Column: r.Column, Per: r.Per})
	if err != nil {
		return err
	}
	faster := func(d time.Duration) time.Duration { return time.Duration(math.Min(float64(d)/r.Speed, 1<<61)) }
	r.SHA256, r.times, r.rates, r.end = sum, traffic.Times, traffic.Rates, faster(traffic.End)
	for i := range r.times {
		r.times[i] = faster(r.times[i])
	}
	return nil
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
