package report

import (
	"io"
	"strconv"
	"strings"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

// Format names a kind of output: "table", "json", "markdown", "csv", "junit" or "html".
type Format = render.Format

// Options say how a table looks in a terminal. The zero value suits a pipe.
type Options = render.Options

// Write writes a run's report.
func Write(w io.Writer, run *results.Run, format Format, options Options) error {
	return Summarise(run).Write(w, format, options)
}

// Write writes the report of the run that Summarise was given.
func (s *Summary) Write(w io.Writer, format Format, options Options) error {
	return render.Output{
		Document: func() *render.Document { return s.Document(sized(options, format)) },
		JSON:     func() any { return s },
		CSV:      s.spreadsheet,
		JUnit:    s.suites,
	}.Write(w, format, options)
}

// sized fits sparklines to a pull request, whatever the terminal's width.
func sized(options Options, format Format) Options {
	if format != render.Terminal {
		options.Width = 90
	}
	return options
}

// spreadsheet has a row for each strategy, and an empty cell for each null.
func (s *Summary) spreadsheet() *render.Table {
	table := &render.Table{Columns: []render.Column{{Title: "strategy"}}}
	for _, strategy := range s.Strategies {
		var row []render.Cell
		table.Columns = nil
		add := func(title string, cell render.Cell) {
			table.Columns, row = append(table.Columns, render.Column{Title: title}), append(row, cell)
		}
		number := func(title string, v Value) { add(title, v.csv()) }
		add("strategy", render.Cell{Text: strategy.Name})
		number("calls", strategy.Calls)
		number("attempts", strategy.Attempts)
		for outcome := range results.NumOutcomes {
			number(outcome.String(), strategy.Outcomes[outcome])
		}
		for _, m := range Metrics {
			number(m.Name, strategy.Metrics[m.Name])
		}
		for _, m := range compared {
			low, high := strategy.Intervals[m.Name].ends()
			number(m.Name+"_low", low)
			number(m.Name+"_high", high)
		}
		for _, t := range totals {
			number(t.name, strategy.Totals[t.name])
		}
		add("scenario", render.Cell{Text: s.Scenario})
		add("engine", render.Cell{Text: string(s.Engine)})
		number("seeds", known(int64(s.Seeds)))
		add("valid", render.Cell{Text: strconv.FormatBool(s.Valid)})
		table.Add(row...)
	}
	return table
}

// suites has a case for the run's validity, and one for each check.
func (s *Summary) suites() []render.Suite {
	cases := []render.Case{{
		Name: "the run is valid", Failure: strings.Join(doubts(s.run), " "), Output: s.Document(Options{}).Terminal(Options{}),
	}}
	for _, r := range s.Expectations {
		c := render.Case{Name: r.name()}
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
		cases = append(cases, s.Baseline.cases()...)
	}
	return []render.Suite{{Name: s.Scenario, Cases: cases}}
}

// doubts returns the reasons why the run is not valid.
func doubts(run *results.Run) []string {
	if run.Partial {
		return append([]string{"It was interrupted, so the figures cover only a part of the scenario."}, run.Invalid...)
	}
	return run.Invalid
}
