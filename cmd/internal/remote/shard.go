package remote

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/herdlab/herdlab/cmd/internal/requests"
	"github.com/herdlab/herdlab/cmd/internal/shard"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/schema"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// part is this process's part of a row's calls.
type part struct {
	sends func(*scenarios.Arrival) bool
	// senders is how many processes send the row's calls.
	senders int
	// metered are the row's requests, under this process's part of the rate cap.
	metered *requests.Set
	// peaks is the sum of the calls in each shard's busiest second, if the cap is divided.
	peaks float64
}

func whole(set *requests.Set) part {
	return part{sends: func(*scenarios.Arrival) bool { return true }, senders: 1, metered: set}
}

// divide makes the plan one shard of a run: it keeps to a timetable, and sends a
// part of each row's calls.
func (p *Plan) divide(s *schema.Shard) error {
	if len(p.run.Seeds) > 1 {
		return errors.New("live shards share the calls of one seed; leave --seeds out, and repeat the run with another --seed")
	}
	every := p.scenario.Horizon() + p.options.Rest + 2*time.Second
	p.schedule = timetable{first: s.Start, every: every.Truncate(time.Second)}
	p.marks.Divide(s)
	p.trial.Shard = true
	p.trial.Linger = p.run.Engine == results.Live // a rehearsal's shards send no closing traffic
	p.loop.KeepRows = true                        // all shards list the same rows

	s.Seeds, s.Target = p.run.Seeds, p.rows[0].Requests.String()
	s.AssumedProvider = slices.Concat(p.scenario.Provider.Describe(), p.run.Notes)
	for _, r := range p.rows {
		division := shard.Divide(s.Count, r.Tenants...)
		r.part.sends = func(a *scenarios.Arrival) bool { return division.Of(a) == s.Index }
		r.part.senders = division.Busy()
		if busy := r.part.senders; busy < s.Count {
			p.run.Notes = append(p.run.Notes, fmt.Sprintf("%s has %s, and each stays in one shard, so only %d of the %d shards sent its calls. To use them all, raise client.instances.",
				r.Record.Name, render.Plural(busy, "instance"), busy, s.Count))
		}
		if r.metered && r.Requests.Capped() {
			if err := p.divideCap(r, s, division); err != nil {
				return err
			}
		}
	}
	return nil
}

// divideCap gives a row its shard's part of the rate cap. Each shard can hold only
// its own retries to a limit, so the cap must cover the sum of their peaks.
func (p *Plan) divideCap(r *row, s *schema.Shard, division shard.Division) (err error) {
	lastSecond := make([][]time.Duration, s.Count)
	peaks := make([]int, s.Count)
	for a := range p.arrivals(p.run.Seeds[0]) {
		i := division.Of(&a)
		past, _ := slices.BinarySearch(lastSecond[i], a.At-time.Second+1)
		lastSecond[i] = append(lastSecond[i][past:], a.At)
		peaks[i] = max(peaks[i], len(lastSecond[i]))
	}
	for _, peak := range peaks {
		r.part.peaks += float64(peak)
	}
	rules := p.options.Rules
	rules.MaxRate = math.Floor(p.maxRate() * float64(peaks[s.Index]) / max(r.part.peaks, 1))
	r.part.metered, err = r.Requests.WithRules(rules)
	return err
}
