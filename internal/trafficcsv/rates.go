package trafficcsv

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/herdlab/herdlab/internal/timers"
)

// allSeries is the Options.Series that adds every series up.
const allSeries = "all"

// sumLabel is how tools name the series that adds the others up.
var sumLabel = regexp.MustCompile(`(?i)^(aggregated|(grand )?total)$`)

// sample is a row that has been read.
type sample struct {
	*row
	at     time.Duration
	amount float64
}

// stretch is a time over which a series has one rate.
type stretch struct {
	from, to time.Duration
	rate     float64
}

// readRates reads a file in which each row has a rate, a count or a running total.
func readRates(rows []row, times []time.Duration, table *table, marks decimalMarks, options Options) (*Traffic, error) {
	header := cell(table.header, table.value)
	values, inCells, err := readAmounts(rows, marks)
	if err != nil {
		return nil, err
	}
	samples, missing := make([]sample, len(rows)), 0
	for i := range rows {
		samples[i] = sample{&rows[i], times[i], values[i]}
		if isMissing(rows[i].value) {
			missing++
		}
	}
	slices.SortStableFunc(samples, func(a, b sample) int { return cmp.Compare(a.at, b.at) })
	all := bySeries(samples)
	var amounts []float64
	for _, s := range withValues(all[0]) {
		amounts = append(amounts, s.amount)
	}
	per, err := chooseUnit(options.Per, inCells, header, amounts)
	sum := slices.IndexFunc(all, func(series []sample) bool { return sumLabel.MatchString(series[0].label) })
	switch {
	case err != nil:
		return nil, errorAt(rows[0].line, "%v", err)
	case missing == len(rows):
		return nil, errorAt(rows[0].line, "no row has a value for %q; name another column: in the replay block, or none if each row is a call", header)
	case len(all) > 1 && sum >= 0:
		return nil, errorAt(all[sum][0].line, "the series %q holds the calls of the others too; in the replay block set series: %[1]s, or name another", all[sum][0].label)
	case len(all) > 1 && options.Series == "":
		return nil, errorAt(all[1][0].line, "the file holds %d series, such as %q and %q; in the replay block set series: all to add them up, or name one",
			len(all), all[0][0].label, all[1][0].label)
	}

	count := len(all)
	if per == perRow || per > 0 && shareTimes(all, samples) {
		all = [][]sample{samples} // so that a series counts as 0 where it has no row
	}
	step := time.Duration(rateUnit(cell(table.header, table.time))) // as in "@timestamp per 30 seconds"
	var stretches []stretch
	for _, series := range all {
		series, err := addEqualTimes(series, options.Series != "")
		if err != nil {
			return nil, err
		}
		stretches = append(stretches, stretchesOf(series, per, step)...)
	}
	if len(stretches) == 0 {
		return nil, errorAt(rows[0].line, "one row does not say how long its rate lasts; use a stream with rate")
	}
	traffic := addUp(stretches)
	traffic.Reading = fmt.Sprintf("column %q as %v", header, per)
	if header == "" {
		traffic.Reading = fmt.Sprintf("values as %v", per)
	}
	if count > 1 {
		traffic.Reading += fmt.Sprintf(", adding up %d series", count)
	}
	if missing > 0 {
		traffic.Reading += fmt.Sprintf(", with no value in %d of %d rows", missing, len(rows))
	}
	return traffic, nil
}

// bySeries divides samples by their labels, if all have one and a label comes back
// after another. Otherwise the labels are only remarks.
func bySeries(samples []sample) (all [][]sample) {
	index, interleaved := map[string]int{}, false
	for n, s := range samples {
		i, known := index[s.label]
		if !known {
			i = len(all)
			index[s.label] = i
			all = append(all, nil)
		}
		all[i] = append(all[i], s)
		interleaved = interleaved || known && samples[n-1].label != s.label
	}
	if _, unlabelled := index[""]; unlabelled || !interleaved {
		return [][]sample{samples}
	}
	return all
}

// shareTimes reports whether the series were sampled together: all their rows
// are then no closer in time than those of one series.
func shareTimes(all [][]sample, samples []sample) bool {
	overall := shortestGap(samples)
	return slices.ContainsFunc(all, func(series []sample) bool { return shortestGap(series) == overall })
}

func shortestGap(series []sample) time.Duration {
	shortest := timers.Never
	for i, s := range series[1:] {
		if gap := s.at - series[i].at; gap > 0 {
			shortest = min(shortest, gap)
		}
	}
	return shortest
}

func withValues(series []sample) []sample {
	return slices.DeleteFunc(slices.Clone(series), func(s sample) bool { return isMissing(s.value) })
}

// addEqualTimes leaves one sample for each time.
func addEqualTimes(series []sample, allowed bool) ([]sample, error) {
	kept := series[:1]
	for _, s := range series[1:] {
		last := &kept[len(kept)-1]
		switch {
		case s.at != last.at:
			kept = append(kept, s)
		case allowed:
			last.amount += s.amount
		default:
			return nil, errorAt(s.line, "the time %q is also on line %d; in the replay block set series: all to add such rows up, or column: none if each row is a call", s.time, last.line)
		}
	}
	return kept, nil
}

// stretchesOf returns the rates of one series. The step of its rows is 0 if the file does not say.
func stretchesOf(series []sample, per Per, step time.Duration) (stretches []stretch) {
	switch {
	case len(series) < 2:
		return nil
	case per == perRow:
		return countStretches(series, cmp.Or(step, usualStep(series)))
	case per == runningTotal:
		return totalStretches(withValues(series))
	}
	for i, s := range series {
		to := 2*s.at - series[max(i-1, 0)].at // the last row lasts as long as the one before
		if i+1 < len(series) {
			to = series[i+1].at
		}
		stretches = append(stretches, stretch{s.at, to, s.amount / time.Duration(per).Seconds()})
	}
	return stretches
}

// totalStretches takes a total that falls for a counter that restarted from 0.
func totalStretches(series []sample) (stretches []stretch) {
	for i := 1; i < len(series); i++ {
		before, s := series[i-1], series[i]
		calls := s.amount
		if s.amount >= before.amount {
			calls -= before.amount
		}
		stretches = append(stretches, stretch{before.at, s.at, calls / (s.at - before.at).Seconds()})
	}
	return stretches
}

// countStretches spreads each count over one step. A row inside another's step
// adds to it, and a longer gap is quiet: monitoring tools leave out empty intervals.
func countStretches(series []sample, step time.Duration) (stretches []stretch) {
	for i := 0; i < len(series); {
		from, calls := series[i].at, 0.0
		for ; i < len(series) && series[i].at <= from+step*3/4; i++ {
			calls += series[i].amount
		}
		to := from + step
		if i < len(series) && series[i].at < from+step*3/2 {
			to = series[i].at
		}
		stretches = append(stretches, stretch{from, to, calls / (to - from).Seconds()})
	}
	return stretches
}

// usualStep returns the longest of the common gaps on whose grid more than two thirds
// of the rows lie, or else the median gap.
func usualStep(series []sample) time.Duration {
	var gaps []time.Duration
	count, start := map[time.Duration]int{}, map[time.Duration]time.Duration{}
	for i, s := range series[1:] {
		gap := s.at - series[i].at
		gaps = append(gaps, gap)
		count[gap]++
		start[gap] = s.at
	}
	common := slices.SortedFunc(maps.Keys(count), func(a, b time.Duration) int { return cmp.Or(count[b]-count[a], cmp.Compare(a, b)) })
	var step time.Duration
	for _, gap := range common[:min(len(common), 8)] {
		onGrid := 0
		for _, s := range series {
			if offset := s.at - start[gap]; (offset - offset.Round(gap)).Abs() <= gap/100 {
				onGrid++
			}
		}
		if 3*onGrid > 2*len(series) {
			step = max(step, gap)
		}
	}
	slices.Sort(gaps)
	return cmp.Or(step, gaps[(len(gaps)-1)/2])
}

// addUp returns the sum of the stretches, from time 0.
func addUp(stretches []stretch) *Traffic {
	type change struct {
		at   time.Duration
		open int // 1 where a stretch starts, and -1 where it ends
		rate float64
	}
	var changes []change
	for _, s := range stretches {
		changes = append(changes, change{s.from, 1, s.rate}, change{s.to, -1, -s.rate})
	}
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Or(cmp.Compare(a.at, b.at), a.open-b.open) })
	traffic := new(Traffic)
	open, rate := 0, 0.0
	for _, c := range changes {
		if c.at > traffic.End {
			traffic.Times = append(traffic.Times, traffic.End)
			traffic.Rates = append(traffic.Rates, max(rate, 0))
			traffic.End = c.at
		}
		open += c.open
		rate += c.rate
		if open == 0 {
			rate = 0 // with no rounding error left over
		}
	}
	return traffic
}
