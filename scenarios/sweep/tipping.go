package sweep

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
)

// Test names what a tipping point is judged by.
type Test string

// The tests, of which the first that applies is used.
const (
	Expectations Test = "expectations" // they hold, or they do not
	Recovery     Test = "recovery"     // it recovers on most seeds, or it does not
	Cliff        Test = "cliff"        // one step makes most of a large change in the metric
)

// Tipping says where along the first axis a strategy's behaviour changes.
type Tipping struct {
	// At is the value of the second axis, if there is one.
	At string `json:"at,omitempty"`
	// By is empty if nothing could tip it.
	By Test `json:"by,omitempty"`
	// Between holds the neighbouring values on either side of the first change. It
	// is nil if there is none.
	Between []string `json:"between"`
	// Changes counts the changes. More than one means that there is no clean edge.
	Changes int `json:"changes"`
	// Sentence says so with no subject, as in "stops recovering between …".
	Sentence string `json:"sentence"`

	brief string
	reach string // set if some values were not run
}

// verbs are the words for a test that holds or fails.
type verbs struct{ stops, starts, always, never string }

var wording = map[Test]verbs{
	Expectations: {"stops meeting the expectations", "starts meeting the expectations", "meets the expectations", "misses the expectations"},
	Recovery:     {"stops recovering", "starts recovering", "recovers", "fails to recover"},
}

func (s *Summary) findTipping(row []Figures) Tipping {
	t := Tipping{Sentence: "was not run", brief: "not run"}
	if len(s.Axes) == 2 {
		t.At = row[0].At[1]
	}
	planned := len(row)
	row = slices.DeleteFunc(slices.Clone(row), func(f Figures) bool { return f.Seeds == 0 })
	if len(row) == 0 {
		return t
	}
	if len(row) < planned {
		t.reach = fmt.Sprintf(" at the %d of %d values that were run", len(row), planned)
	}
	judged := slices.DeleteFunc(slices.Clone(row), func(f Figures) bool { _, by := f.holds(); return by == "" })
	if len(judged) > 0 {
		s.findEdge(&t, judged)
		if ok, _ := judged[0].holds(); t.Changes > 0 || t.By == Expectations || !ok {
			return t
		}
	}
	s.findCliff(&t, row)
	return t
}

// findEdge finds where a test starts or stops holding.
func (s *Summary) findEdge(t *Tipping, row []Figures) {
	var first bool
	first, t.By = row[0].holds()
	words, was := wording[t.By], first
	var edges []int
	for i := range row {
		ok, _ := row[i].holds()
		// Success that is poor even before the disturbance is soon "back", and that is no return to health.
		if success := report.Success.Name; t.By == Recovery && first && !was && row[i].Metrics[success].Number < row[i-1].Metrics[success].Number {
			continue
		}
		if ok != was {
			edges, was = append(edges, i), ok
		}
	}
	if t.Changes = len(edges); t.Changes == 0 {
		t.brief = map[bool]string{true: words.always, false: words.never}[first] + cmp.Or(t.reach, " throughout")
		t.Sentence = t.brief
		return
	}
	before, after := &row[edges[0]-1], &row[edges[0]]
	t.Between = []string{before.At[0], after.At[0]}
	t.brief = fmt.Sprintf("%s between %s and %s", map[bool]string{true: words.stops, false: words.starts}[first], before.At[0], after.At[0])
	t.Sentence = t.brief + s.ofCapacity(before, after)
	switch last := row[edges[t.Changes-1]].At[0]; {
	case t.Changes == 2:
		again := fmt.Sprintf(", and %s again from %s", map[bool]string{true: words.always, false: words.never}[first], last)
		t.brief, t.Sentence = t.brief+again, t.Sentence+again
	case t.Changes > 2:
		t.brief += ", with no clean edge"
		t.Sentence += fmt.Sprintf(", but with no clean edge: it changes %d times, last at %s", t.Changes, last)
	}
}

// A cliff is one step that makes this share of the metric's whole change, and is
// itself large: by this much of a share, or of the larger value.
const (
	cliffShare  = 0.5
	cliffPoints = 0.1
	cliffRatio  = 0.33
)

// findCliff finds a sudden change in the metric, or else says how it moves.
func (s *Summary) findCliff(t *Tipping, row []Figures) {
	row = slices.DeleteFunc(row, func(f Figures) bool { return !f.Metrics[s.Metric].Known() })
	number := func(i int) float64 { return row[i].Metrics[s.Metric].Number }
	text := func(i int) string { return s.metric.Unit.Format(number(i)) }
	if t.By == "" {
		t.brief = "has no tipping point" + t.reach
		t.Sentence = t.brief
	}
	if len(row) < 2 {
		return
	}
	steepest, low, high, last := 1, 0, 0, len(row)-1
	step := func(i int) float64 { return math.Abs(number(i) - number(i-1)) }
	for i := 1; i <= last; i++ {
		if step(i) > step(steepest) {
			steepest = i
		}
		if number(i) < number(low) {
			low = i
		}
		if number(i) > number(high) {
			high = i
		}
	}
	large := cliffRatio * number(high)
	if s.metric.Unit == report.Share {
		large = cliffPoints
	}
	move := func(from, to int) string {
		return fmt.Sprintf("%s %s from %s to %s", s.Metric, map[bool]string{true: "falls", false: "rises"}[number(to) < number(from)], text(from), text(to))
	}
	switch span := number(high) - number(low); {
	case len(row) > 3 && step(steepest) > max(large, cliffShare*span) && s.isSudden(row, steepest, step(steepest)/span):
		before, after := &row[steepest-1], &row[steepest]
		way := map[bool]string{true: "fall", false: "rise"}[number(steepest) < number(steepest-1)]
		t.brief = fmt.Sprintf("has a sharp %s in %s between %s and %s", way, s.Metric, before.At[0], after.At[0])
		t.Sentence = map[Test]string{Recovery: t.Sentence + ", but "}[t.By]
		t.By, t.Changes, t.Between = Cliff, 1, []string{before.At[0], after.At[0]}
		t.Sentence += fmt.Sprintf("%s, from %s to %s", t.brief, text(steepest-1), text(steepest))
	case text(low) == text(high):
		t.Sentence += fmt.Sprintf(": %s stays at %s", s.Metric, text(low))
	case math.Abs(number(last)-number(0)) > 0.8*span:
		t.Sentence += ": " + move(0, last)
	default:
		t.Sentence += fmt.Sprintf(": %s is lowest at %s (%s) and highest at %s (%s)", s.Metric, row[low].At[0], text(low), row[high].At[0], text(high))
	}
}

// isSudden reports whether a step's share of the change is well above its share
// of the axis. A straight line through values that double has no cliff.
func (s *Summary) isSudden(row []Figures, i int, share float64) bool {
	at := Axis{Values: []string{row[0].At[0]}}
	for _, f := range row[1:] {
		at.Values = append(at.Values, f.At[0])
	}
	x := at.amounts()
	return x == nil || share > 1.5*(x[i]-x[i-1])/(x[len(x)-1]-x[0])
}

var streamRate = regexp.MustCompile(`^traffic[.\[][^.]+\.rate$`)

// ofCapacity puts two neighbouring loads in terms of what the provider can take,
// if the axis is the scenario's only rate.
func (s *Summary) ofCapacity(before, after *Figures) string {
	rates := 0
	for path := range s.record.Scenario.Conditions {
		if streamRate.MatchString(path) {
			rates++
		}
	}
	point := 0
	if len(s.Axes) == 2 {
		point = slices.Index(s.Axes[1].Values, before.At[1]) * len(s.Axes[0].Values)
	}
	capacities := s.record.Points[point].Scenario.Capacities
	from, fromErr := parseQuantity(before.At[0])
	to, toErr := parseQuantity(after.At[0])
	if rates != 1 || !streamRate.MatchString(s.Axes[0].Path) || len(capacities) == 0 || fromErr != nil || toErr != nil {
		return ""
	}
	capacity := slices.MinFunc(capacities, func(a, b results.Capacity) int { return cmp.Compare(a.Rate, b.Rate) }).Rate
	if capacity <= 0 {
		return ""
	}
	return fmt.Sprintf(" (%.0f%% to %.0f%% of the provider's capacity of %s)", 100*from.amount/capacity, 100*to.amount/capacity, render.Rate(capacity))
}

// verdict has a sentence for each strategy, shared among those that behave alike.
// Those that pass an edge come first, and then those with a cliff.
func (s *Summary) verdict() []string {
	var ranks [3][]string
	alike := map[string][]string{}
	for _, series := range s.Strategies {
		sentence, rank := s.describe(series), 2
		if slices.ContainsFunc(series.Tipping, func(t Tipping) bool { return t.Changes > 0 && t.By != Cliff }) {
			rank = 0
		} else if slices.ContainsFunc(series.Tipping, func(t Tipping) bool { return t.Changes > 0 }) {
			rank = 1
		}
		if alike[sentence] == nil {
			ranks[rank] = append(ranks[rank], sentence)
		}
		alike[sentence] = append(alike[sentence], series.Name)
	}
	verdict := slices.Concat(ranks[:]...)
	for i, sentence := range verdict {
		subject := render.Join(alike[sentence])
		if len(alike[sentence]) > 1 {
			subject = "Each of " + subject
		}
		verdict[i] = subject + " " + sentence + "."
	}
	return verdict
}

// describe tells of a strategy's rows: the first, the last, and the ends of the
// stretch in which it tips, each with the neighbours that agree with it.
func (s *Summary) describe(series *Series) string {
	rows := slices.DeleteFunc(slices.Clone(series.Tipping), func(t Tipping) bool { return t.brief == "not run" })
	if len(s.Axes) == 1 || len(rows) == 0 {
		return series.Tipping[0].Sentence
	}
	if !slices.ContainsFunc(rows, func(t Tipping) bool { return t.Changes > 0 || t.brief != rows[0].brief }) {
		low, high := s.extent(series)
		if from, to := s.metric.Unit.Format(low), s.metric.Unit.Format(high); from != to {
			return fmt.Sprintf("%s: %s ranges from %s to %s", rows[0].brief, s.Metric, from, to)
		}
		return rows[0].brief
	}
	var parts []string
	var tipped []int
	for from, to := 0, 0; from < len(rows); from = to {
		for to < len(rows) && rows[to].brief == rows[from].brief {
			to++
		}
		where := rows[from].At
		if to > from+1 {
			where += " to " + rows[to-1].At
		}
		if from == 0 {
			where = s.Axes[1].Path + " is " + where
		} else {
			where = "it is " + where
		}
		if rows[from].Changes > 0 {
			tipped = append(tipped, len(parts))
		}
		parts = append(parts, rows[from].brief+" when "+where)
	}
	shown := []int{0, len(parts) / 2, len(parts) - 1}
	if len(parts) > 3 && len(tipped) > 0 {
		shown = []int{0, tipped[0], tipped[len(tipped)-1], len(parts) - 1}
	}
	var told []string
	previous := ""
	for _, i := range slices.Compact(shown) {
		verb, _, _ := strings.Cut(parts[i], "between ")
		told, previous = append(told, strings.TrimPrefix(parts[i], previous)), verb
	}
	return strings.Join(told, "; ")
}
