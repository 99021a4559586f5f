package sweep

import (
	"fmt"
	"slices"
	"strings"

	"github.com/herdlab/herdlab/internal/render"
)

// verdict has a sentence for each strategy, shared among those that behave alike.
// Those that start or stop passing come first, and then those with a cliff.
func (s *Summary) verdict() []string {
	var withEdge, withCliff, others []string
	subjects := map[string][]string{}
	for _, series := range s.Strategies {
		sentence := s.describe(series)
		subjects[sentence] = append(subjects[sentence], series.Name)
		switch {
		case len(subjects[sentence]) > 1: // it is listed already
		case slices.ContainsFunc(series.Tipping, func(t Tipping) bool { return t.Changes > 0 && t.By != byCliff }):
			withEdge = append(withEdge, sentence)
		case slices.ContainsFunc(series.Tipping, func(t Tipping) bool { return t.By == byCliff }):
			withCliff = append(withCliff, sentence)
		default:
			others = append(others, sentence)
		}
	}
	verdict := slices.Concat(withEdge, withCliff, others)
	for i, sentence := range verdict {
		subject := render.Join(subjects[sentence])
		if len(subjects[sentence]) > 1 {
			subject = "Each of " + subject
		}
		verdict[i] = subject + " " + sentence + "."
	}
	return verdict
}

// describe says where a strategy tips, in a sentence with no subject.
func (s *Summary) describe(series *Series) string {
	rows := slices.DeleteFunc(slices.Clone(series.Tipping), func(t Tipping) bool { return t.brief == notRun })
	if len(s.Axes) == 1 || len(rows) == 0 {
		return series.Tipping[0].Sentence
	}
	if slices.ContainsFunc(rows, func(t Tipping) bool { return t.Changes > 0 || t.brief != rows[0].brief }) {
		return describeRows(s.Axes[1].Path, rows)
	}
	low, high := s.extent(series)
	if from, to := s.metric.Unit.Format(low), s.metric.Unit.Format(high); from != to {
		return fmt.Sprintf("%s: %s ranges from %s to %s", rows[0].brief, s.Metric, from, to)
	}
	return rows[0].brief
}

// describeRows makes one clause of each run of rows that agree. Of many clauses it
// keeps the first, the last, and the first and last that have a tipping point.
func describeRows(path string, rows []Tipping) string {
	var clauses []string
	var tipped []int // indexes of clauses
	for subject := path; len(rows) > 0; subject = "it" {
		n := 1
		for n < len(rows) && rows[n].brief == rows[0].brief {
			n++
		}
		clause := fmt.Sprintf("%s when %s is %s", rows[0].brief, subject, rows[0].At)
		if n > 1 {
			clause += " to " + rows[n-1].At
		}
		if rows[0].Changes > 0 {
			tipped = append(tipped, len(clauses))
		}
		clauses = append(clauses, clause)
		rows = rows[n:]
	}
	keep := []int{0, len(clauses) / 2, len(clauses) - 1}
	if len(clauses) > 3 && len(tipped) > 0 {
		keep = []int{0, tipped[0], tipped[len(tipped)-1], len(clauses) - 1}
	}
	var kept []string
	var previousVerb string // which the next clause does not repeat
	for _, i := range slices.Compact(keep) {
		kept = append(kept, strings.TrimPrefix(clauses[i], previousVerb))
		previousVerb, _, _ = strings.Cut(clauses[i], "between ")
	}
	return strings.Join(kept, "; ")
}
