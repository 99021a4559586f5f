package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

// Document returns the report for people, to which a driver may add. The options
// set the width of its sparklines.
//
// A terminal is read from the bottom, so there the verdict and the checks come
// last. A page and a pull request are read from the top.
func (s *Summary) Document(options Options) *render.Document {
	charts := s.Charts()
	verdict := render.Notice{Title: "Verdict", Lines: s.Verdict}
	d := &render.Document{Title: s.Scenario, Subtitle: s.subtitle()}
	d.Add(render.Only(render.HTML, render.Paragraph{Text: s.run.Scenario.About}))
	if !s.Valid {
		d.Add(render.Notice{Title: "This run is not valid: do not rely on its figures", Lines: doubts(s.run), Tone: render.Bad})
	}
	d.Add(render.Except(render.Terminal, s.outcomeOfChecks(), verdict), render.List(s.Notes))
	d.Add(render.Except(render.Terminal, s.checks(options)...))
	if charts.Top > 0 {
		d.Add(render.Only(render.HTML,
			render.Heading("Load on the provider"),
			s.hint("Attempts per second%s. Every panel has the same axes. Drag to zoom, and double-click to go back.", ", averaged over the seeds"),
			render.Chart{Kind: "load", Data: charts},
		))
	}
	d.Add(render.Except(render.Terminal, render.Heading("Results")))
	if s.run.Engine != results.Serve { // which has no percentiles
		d.Add(render.Only(render.HTML, s.hint("Percentiles cover only the calls that were answered, so read them beside success.%s", " Small figures are 95% confidence intervals over the seeds.")))
	}
	d.Add(s.metricTables()...)
	d.Add(charts.sparklines(options.Columns()), render.Only(render.HTML, s.differences()...))
	if len(s.ranked()) > 0 {
		d.Add(render.Only(render.HTML, s.callCharts(charts)...))
	}
	d.Add(s.findingBlocks()...)
	d.Add(render.Only(render.Terminal, verdict), render.Only(render.Terminal, s.checks(options)...), render.Only(render.Terminal, s.outcomeOfChecks()))
	d.Add(render.Only(render.Markdown, render.Details{Summary: "The scenario, and how to run it again", Blocks: s.setting()}))
	d.Add(render.Only(render.HTML, s.appendix()...))
	return d
}

// hint is small print, with a part that applies only if there are several seeds.
func (s *Summary) hint(format, manySeeds string) render.Block {
	if s.Seeds < 2 {
		manySeeds = ""
	}
	return render.Paragraph{Text: fmt.Sprintf(format, manySeeds), Tone: render.Muted}
}

var engineNames = map[results.Engine]string{
	results.Sim:      "simulated",
	results.Live:     "live, over HTTP",
	results.Herdtest: "a real client in virtual time",
	results.Serve:    "seen from the provider",
	results.Rehearse: "rehearsed against a real app",
}

func (s *Summary) subtitle() string {
	parts := []string{cmp.Or(engineNames[s.Engine], string(s.Engine))}
	if s.Seeds == 1 {
		parts = append(parts, fmt.Sprint("seed ", s.run.Seeds[0]))
	} else if s.Seeds > 1 {
		parts = append(parts, render.Plural(s.Seeds, "seed"))
	}
	scenario := &s.run.Scenario
	if ranked := s.ranked(); len(ranked) > 0 {
		calls := int64(ranked[0].Calls.Number/float64(len(ranked[0].record.Trials)) + 0.5)
		parts = append(parts, fmt.Sprintf("%s in %s%s", render.Plural(calls, "call"), render.Duration(scenario.Duration), s.perSeed()),
			"deadline "+render.Duration(scenario.Deadline))
	}
	if !s.run.Started.IsZero() {
		parts = append(parts, s.run.Started.UTC().Format(time.DateTime+" UTC"))
	}
	return strings.Join(parts, " · ")
}

// telling reports whether a metric's column would say anything.
func (s *Summary) telling(m *Metric) bool {
	return slices.ContainsFunc(s.Strategies, func(strategy *StrategySummary) bool {
		switch v := strategy.Metrics[m.Name]; m {
		case WastedWork:
			return v.Number >= 0.005
		case EarlyRetries, Duplicates, DegradedShare, Backlog:
			return v.Number > 0
		case Success:
			return true
		default:
			return v.State >= Never
		}
	})
}

func (s *Summary) metricTables() []render.Block {
	main := []*Metric{Success, Amplification, RetryPeak, Peak, P50, P95, P99, Recovery}
	if len(s.ranked()) == 0 {
		main = append(main, ThrottledShare)
	}
	main = where(main, s.telling)
	more := where([]*Metric{Duplicates, BystanderSuccess, DegradedShare, WastedWork, Backlog, DrainTime, EarlyRetries}, s.telling)
	tables := func(metrics []*Metric) []render.Block {
		// A few further columns fit beside the main ones, and many get their own table.
		if len(metrics) <= 1 {
			return []render.Block{s.MetricTable(slices.Concat(main, metrics))}
		}
		return []render.Block{s.MetricTable(main), s.MetricTable(metrics)}
	}
	// In a terminal the findings tell of early retries.
	brief := where(more, func(m *Metric) bool { return m != EarlyRetries })
	return []render.Block{render.Only(render.Terminal, tables(brief)...), render.Except(render.Terminal, tables(more)...)}
}

// MetricTable returns a table of some metrics for every strategy, with intervals.
func (s *Summary) MetricTable(metrics []*Metric) *render.Table {
	table := &render.Table{Columns: []render.Column{{Title: "strategy"}}}
	for _, m := range metrics {
		table.Columns = append(table.Columns, m.Column())
	}
	for _, strategy := range s.Strategies {
		row := []render.Cell{{Text: strategy.Name}}
		for _, m := range metrics {
			cell := m.Cell(strategy.Metrics[m.Name])
			if interval := strategy.Intervals[m.Name]; interval != nil && m.Format(interval.Low) != m.Format(interval.High) {
				cell.Note = m.Format(interval.Low) + "–" + m.Format(interval.High)
			}
			if strategy.Metrics[m.Name].State == Never {
				seeds := m.PerSeed(&s.run.Scenario, strategy.record)
				if n := len(where(seeds, func(v Value) bool { return v.State == Never })); n < len(seeds) {
					cell.Text = fmt.Sprintf("never in %d/%d", n, len(seeds))
				}
			}
			if highest := most(s.Strategies, by(m)).number(m); m == Success {
				cell.Bar = strategy.number(m)
			} else if highest > 0 && (m == Amplification || m == RetryPeak) {
				cell.Bar = strategy.number(m) / highest
			}
			row = append(row, cell)
		}
		table.Add(row...)
	}
	return table
}

// differences sets each strategy against the one of highest success.
func (s *Summary) differences() []render.Block {
	ranked := s.ranked()
	if len(ranked) < 2 || s.Seeds < 2 {
		return nil
	}
	table := &render.Table{Columns: []render.Column{{Title: "strategy"}}}
	for _, m := range compared {
		table.Columns = append(table.Columns, render.Column{Title: m.Name, Right: true})
	}
	for _, strategy := range ranked[1:] {
		row := []render.Cell{{Text: strategy.Name}}
		for _, m := range compared {
			d := strategy.Versus.Differences[m.Name]
			cell := render.Cell{Text: "no clear difference", Note: m.Unit.formatInterval(d.Interval), Tone: render.Muted}
			if d.Clear {
				cell.Text, cell.Tone = m.Unit.formatChange(d.Mean.Number), ""
			} else if !d.Mean.Known() {
				cell.Text = NotApplicable.String()
			}
			row = append(row, cell)
		}
		table.Add(row...)
	}
	return []render.Block{render.Details{Summary: "Differences from " + ranked[0].Name + ", paired by seed", Blocks: []render.Block{table}}}
}

func (s *Summary) callCharts(charts *ChartData) []render.Block {
	outcomes := render.Chart{Kind: "outcomes"}
	if charts.Top == 0 {
		outcomes.Data = charts // there is no load chart to share them with
	}
	columns := render.Columns{{
		render.Heading("How long users waited"),
		render.Paragraph{Text: "The share of all calls answered within a time. A line that ends low left calls unanswered.", Tone: render.Muted},
		render.Chart{Kind: "answered"},
	}}
	if len(charts.Points) > 1 {
		columns = append(columns, []render.Block{
			render.Heading("Success against load"),
			render.Paragraph{Text: "Higher is better for users, and further left is easier on the provider.", Tone: render.Muted},
			render.Chart{Kind: "tradeoff"},
		})
	}
	return []render.Block{
		render.Heading("How calls ended"),
		render.Paragraph{Text: "The share of each outcome, by the time at which a call was due. Only ok counts as success.", Tone: render.Muted},
		outcomes, columns,
	}
}

// findingBlocks groups the findings by kind, so that each fix is given once.
func (s *Summary) findingBlocks() []render.Block {
	if len(s.Findings) == 0 {
		return nil
	}
	blocks := []render.Block{render.Except(render.Terminal, render.Heading("Findings"))}
	for _, kind := range findingKinds {
		findings := where(s.Findings, func(f Finding) bool { return f.Kind == kind.kind })
		if len(findings) == 0 {
			continue
		}
		first := findings[0]
		var who, lines []string
		var example render.Block = render.List(nil)
		for _, f := range slices.Backward(findings) {
			who, lines = slices.Insert(who, 0, f.Strategy), slices.Insert(lines, 0, f.Strategy+": "+f.Sentence)
			if f.Example != nil {
				example = render.Details{
					Summary: "An example from " + f.Strategy + ", " + f.Example.Title,
					Blocks:  []render.Block{render.Code(strings.Join(f.Example.Lines(), "\n"))},
				}
			}
		}
		fix, brief := "Usual fix: "+first.Fix, lines[0]
		if len(who) == 1 {
			brief = first.Sentence
		}
		blocks = append(blocks,
			render.Only(render.Terminal, render.Notice{Title: first.Title + " in " + some(who), Lines: []string{brief, fix}, Tone: render.Warn}),
			render.Except(render.Terminal, render.Notice{Title: first.Title, Lines: append(lines, fix), Tone: render.Warn}, example),
		)
	}
	return blocks
}

// outcomeOfChecks says whether the run passed, if it had anything to pass.
func (s *Summary) outcomeOfChecks() render.Block {
	if failures := s.Failures(); len(failures) > 0 {
		return failureNotice(failures)
	}
	var passed []string
	if n := len(where(s.Expectations, func(r Result) bool { return r.Status == Passed })); n > 0 {
		passed = append(passed, render.Plural(n, "expectation")+" met")
	}
	if s.Baseline != nil {
		passed = append(passed, "nothing is worse than the baseline")
	}
	if len(passed) == 0 {
		return render.List(nil)
	}
	return render.Notice{Title: "Passed: " + strings.Join(passed, ", and "), Tone: render.Good}
}

func failureNotice(failures []string) render.Block {
	const shown = 12
	title := "Failed: " + render.Plural(len(failures), "check")
	if len(failures) > shown {
		failures = append(failures[:shown:shown], fmt.Sprintf("and %d more", len(failures)-shown))
	}
	return render.Notice{Title: title, Lines: failures, Tone: render.Bad}
}

var statusTones = map[Status]render.Tone{Passed: render.Good, Failed: render.Bad, Skipped: render.Muted}

func (s *Summary) checks(options Options) []render.Block {
	var blocks []render.Block
	if len(s.Expectations) > 0 {
		table := &render.Table{Columns: []render.Column{{Title: "strategy"}, {Title: "expectation"}, {Title: "result"}, {Title: "found"}}}
		for _, r := range s.Expectations {
			table.Add(render.Cell{Text: r.Strategy}, render.Cell{Text: r.Expectation},
				render.Cell{Text: string(r.Status), Tone: statusTones[r.Status]}, render.Cell{Text: r.Detail})
		}
		blocks = append(blocks, render.Heading("Expectations"), table)
	}
	if s.Baseline != nil {
		blocks = append(append(blocks, render.Heading("Against the baseline")), s.Baseline.blocks(options)...)
	}
	return blocks
}

// setting gives the assumptions, the strategies and the command.
func (s *Summary) setting() []render.Block {
	blocks := []render.Block{render.List(s.run.Scenario.Assumptions)}
	table := &render.Table{Columns: []render.Column{{Title: "strategy"}, {Title: "what it does"}}}
	for _, strategy := range s.run.Strategies {
		if strategy.About != "" {
			table.Add(render.Cell{Text: strategy.Name}, render.Cell{Text: strategy.About})
		}
	}
	if len(table.Rows) > 0 {
		blocks = append(blocks, table)
	}
	if s.run.Command != "" {
		blocks = append(blocks, render.Paragraph{Text: "To run it again:"}, render.Code(s.run.Command))
	}
	return blocks
}

func (s *Summary) appendix() []render.Block {
	blocks := append([]render.Block{render.Heading("What was assumed")}, s.setting()...)
	if source := s.run.Scenario.Source; source != "" {
		blocks = append(blocks, render.Details{Summary: "The whole scenario", Blocks: []render.Block{render.Code(source)}})
	}
	blocks = append(blocks, render.Details{Summary: "All counts, as totals over the seeds", Blocks: []render.Block{s.countTable()}})
	return append(blocks, render.Paragraph{Tone: render.Muted, Text: strings.TrimSpace("herdlab "+s.run.Version) +
		". A call is one thing that a user wants, and an attempt is one request on the wire. Peaks are counted in a sliding 100 ms."})
}

func (s *Summary) countTable() *render.Table {
	table := &render.Table{Columns: []render.Column{{}}}
	for _, strategy := range s.Strategies {
		table.Columns = append(table.Columns, render.Column{Title: strategy.Name, Right: true})
	}
	add := func(title string, cell func(*StrategySummary) render.Cell) {
		row := []render.Cell{{Text: title}}
		for _, strategy := range s.Strategies {
			row = append(row, cell(strategy))
		}
		table.Add(row...)
	}
	add("calls", func(s *StrategySummary) render.Cell { return Count.cell(s.Calls) })
	for outcome := range results.NumOutcomes {
		add("ended as "+outcome.String(), func(s *StrategySummary) render.Cell {
			cell := Count.cell(s.Outcomes[outcome])
			if mean := s.TimeToEnd[outcome]; mean.Known() {
				cell.Note = "mean " + Seconds.text(mean)
			}
			return cell
		})
	}
	add("attempts", func(s *StrategySummary) render.Cell { return Count.cell(s.Attempts) })
	for _, t := range totals {
		add(t.title, func(s *StrategySummary) render.Cell { return t.unit.cell(s.Totals[t.name]) })
	}
	if len(s.Strategies) > 0 {
		for _, name := range slices.Sorted(maps.Keys(s.Strategies[0].Bystanders)) {
			add("success of "+name, func(s *StrategySummary) render.Cell { return Share.cell(s.Bystanders[name]) })
		}
	}
	return table
}
