package report

import (
	"io"
	"strconv"
	"strings"

	"github.com/herdlab/herdlab/internal/chart"
	"github.com/herdlab/herdlab/internal/evidence"
	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/store"
	"github.com/herdlab/herdlab/results"
)

// Write writes the report of the run that Summarise was given.
func (s *Summary) Write(w io.Writer, format Format, options Options) error {
	return render.Output{
		Document: s.document,
		JSON:     func() any { return s },
		CSV:      s.spreadsheet,
		JUnit:    s.suites,
	}.Write(w, format, options)
}

// Save writes the run and its HTML report into dir, which it makes if need be. It
// replaces a run that is there only if told to.
func (s *Summary) Save(dir string, replace bool) error {
	return store.Save(dir, replace, store.Run, s.run, func(w io.Writer) error { return s.document().WriteHTML(w) })
}

// Charts returns the data that the page's charts are drawn from, to be encoded as JSON.
func (s *Summary) Charts() *chart.Data {
	data := chart.OfRun(s.run)
	for i, strategy := range s.Strategies {
		data.Panels[i].Caption, data.Panels[i].Tone = s.caption(strategy)
	}
	return data
}

// spreadsheet has a row for each strategy, and an empty cell for each null.
func (s *Summary) spreadsheet() *render.Table {
	table := render.NewTable("strategy")
	for _, strategy := range s.Strategies {
		var row []render.Cell
		table.Columns = nil
		add := func(title string, cell render.Cell) {
			table.Columns = append(table.Columns, render.Column{Title: title})
			row = append(row, cell)
		}
		number := func(title string, v Value) { add(title, metric.CSV(v)) }
		add("strategy", render.Cell{Text: strategy.Name})
		number("calls", strategy.Calls)
		number("attempts", strategy.Attempts)
		for outcome := range results.NumOutcomes {
			number(outcome.String(), strategy.Outcomes[outcome])
		}
		for _, m := range metric.All {
			number(m.Name, strategy.Metrics[m.Name])
		}
		for _, m := range metric.Compared {
			low, high := strategy.Intervals[m.Name].Ends()
			number(m.Name+"_low", low)
			number(m.Name+"_high", high)
		}
		for _, t := range metric.Totals {
			number(t.Name, strategy.Totals[t.Name])
		}
		add("scenario", render.Cell{Text: s.Scenario})
		add("engine", render.Cell{Text: string(s.Engine)})
		number("seeds", metric.Number(int64(s.Seeds)))
		add("valid", render.Cell{Text: strconv.FormatBool(s.Valid)})
		add("failures", render.Cell{Text: strings.Join(s.Failures(), "; ")})
		add("unjudged", render.Cell{Text: strings.Join(s.Unjudged, "; ")})
		add("notes", render.Cell{Text: strings.Join(s.Notes, " ")})
		table.Add(row...)
	}
	return table
}

// suites has a case for the run's validity, and one for each check.
func (s *Summary) suites() []render.Suite {
	cases := []render.Case{{
		Name: "the run is valid", Failure: strings.Join(evidence.InvalidReasons(s.run), " "), Output: s.document().Terminal(Options{}),
	}}
	for _, r := range s.Expectations {
		c := render.Case{Name: r.Name()}
		switch r.Status {
		case Failed:
			c.Failure = r.Detail
		case Skipped:
			c.Skipped = r.Detail
		default:
			c.Output = r.Detail
		}
		cases = append(cases, c)
	}
	if s.Baseline != nil {
		cases = append(cases, s.Baseline.Cases()...)
	}
	return []render.Suite{{Name: s.Scenario, Cases: cases}}
}
