package report

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

// Write writes the comparison alone, as herdlab diff does.
func (c *Comparison) Write(w io.Writer, format Format, options Options) error {
	return render.Output{
		Document: func() *render.Document { return c.document(sized(options, format)) },
		JSON:     func() any { return c },
		CSV:      c.spreadsheet,
		JUnit:    func() []render.Suite { return []render.Suite{{Name: c.Scenario, Cases: c.cases()}} },
	}.Write(w, format, options)
}

// DiffName is the name of a comparison's JSON in the folder that Save fills.
const DiffName = "diff.json"

// Save writes the comparison and its before-and-after page into dir.
func (c *Comparison) Save(dir string, replace bool) error {
	var record, page bytes.Buffer
	if err := errors.Join(c.Write(&record, render.JSON, Options{}), c.Write(&page, render.HTML, Options{})); err != nil {
		return err
	}
	return SaveFiles(dir, replace, map[string][]byte{DiffName: record.Bytes(), PageName: page.Bytes()})
}

func (c *Comparison) document(options Options) *render.Document {
	var outcome render.Block = render.Notice{Title: "Passed: nothing is worse than the baseline", Tone: render.Good}
	if !c.Passed {
		outcome = failureNotice(c.Failures)
	}
	d := &render.Document{Title: c.Scenario + ": before and after", Subtitle: engineNames[c.after.Engine]}
	d.Add(render.Except(render.Terminal, outcome), render.List(c.after.Invalid))
	d.Add(c.blocks(options)...)
	d.Add(render.Only(render.Terminal, outcome))
	return d
}

var judgementTones = map[Judgement]render.Tone{
	Same: render.Muted, Unclear: render.Warn, Better: render.Good, Worse: render.Bad, Missing: render.Bad,
}

// blocks shows what changed, and folds away what did not.
func (c *Comparison) blocks(options Options) []render.Block {
	if len(c.Strategies) == 0 {
		return nil
	}
	method := "The seeds differ, so the two are compared as independent samples."
	if c.PairedSeeds > 0 {
		method = "Compared on the same " + render.Plural(c.PairedSeeds, "seed") + "."
	}
	var notes render.List
	var same []string
	seen := map[Judgement]bool{}
	for _, s := range c.Strategies {
		switch {
		case s.Judgement == Added:
			notes = append(notes, s.Name+" is new, so there is nothing to compare it with.")
		case len(s.Settings) > 0:
			notes = append(notes, s.Name+" has other settings: "+strings.Join(s.Settings, "; ")+".")
		}
		if s.Judgement == Same {
			same = append(same, s.Name)
		}
		for _, change := range s.Metrics {
			seen[change.Judgement] = true
		}
	}
	if len(same) > 0 {
		method += " No change that matters in " + some(same) + "."
	}
	blocks := []render.Block{render.Paragraph{Text: method, Tone: render.Muted}, notes}
	if changed := c.table(func(change Change) bool { return change.Judgement != Same }); len(changed.Rows) > 0 {
		blocks = append(blocks, changed)
	}
	if seen[Unclear] {
		blocks = append(blocks, render.Paragraph{Text: "Unclear: it could be chance, so it passes. More seeds would tell.", Tone: render.Muted})
	}
	if seen[Shifted] {
		blocks = append(blocks, render.Paragraph{Text: "Shifted: success changed too, so the percentile covers other calls and is not judged.", Tone: render.Muted})
	}
	if charts := c.charts(); charts.Top > 0 {
		blocks = append(blocks, charts.sparklines(options.Columns()), render.Chart{Kind: "load", Data: charts})
	}
	all := render.Details{Summary: "Every metric, before and after", Blocks: []render.Block{c.table(func(Change) bool { return true })}}
	return append(blocks, render.Only(render.HTML, all))
}

func (c *Comparison) table(show func(Change) bool) *render.Table {
	table := &render.Table{Columns: []render.Column{
		{Title: "strategy"}, {Title: "metric"}, {Title: "before", Right: true}, {Title: "after", Right: true},
		{Title: "change", Help: "with its 95% interval", Right: true}, {Title: "result"},
	}}
	for _, s := range c.Strategies {
		for _, change := range where(s.Metrics, show) {
			m := change.metric
			before, after := m.Cell(change.Before), m.Cell(change.After)
			if top := max(change.Before.Number, change.After.Number); top > 0 {
				before.Bar, after.Bar = change.Before.Number/top, change.After.Number/top
			}
			table.Add(render.Cell{Text: s.Name}, render.Cell{Text: m.Name}, before, after,
				render.Cell{Text: change.size(), Note: m.Unit.formatInterval(change.Interval)},
				render.Cell{Text: string(change.Judgement), Tone: judgementTones[change.Judgement]})
		}
	}
	return table
}

func (c *Comparison) spreadsheet() *render.Table {
	table := &render.Table{}
	for title := range strings.FieldsSeq("strategy metric before after change_low change_high judgement") {
		table.Columns = append(table.Columns, render.Column{Title: title})
	}
	for _, s := range c.Strategies {
		changes := s.Metrics
		if len(changes) == 0 {
			changes = []Change{{Judgement: s.Judgement}}
		}
		for _, change := range changes {
			low, high := change.Interval.ends()
			table.Add(render.Cell{Text: s.Name}, render.Cell{Text: change.Metric}, change.Before.csv(), change.After.csv(),
				low.csv(), high.csv(), render.Cell{Text: string(change.Judgement)})
		}
	}
	return table
}

func (c *Comparison) cases() []render.Case {
	if len(c.Strategies) == 0 {
		return []render.Case{{Name: "the run can be compared with the baseline", Failure: strings.Join(c.Failures, "; ")}}
	}
	var cases []render.Case
	for _, s := range c.Strategies {
		switch {
		case s.after == nil:
			cases = append(cases, render.Case{Name: s.Name + ": is still run", Failure: vanished})
		case s.before == nil:
			cases = append(cases, render.Case{Name: s.Name + ": no worse than the baseline", Skipped: "it is not in the baseline"})
		}
		for _, change := range s.Metrics {
			test := render.Case{Name: s.Name + ": " + change.Metric + " no worse than the baseline", Output: change.String()}
			if change.Judgement.fails() {
				test.Failure, test.Output = change.String(), strings.Join(s.Settings, "\n")
			}
			cases = append(cases, test)
		}
	}
	return cases
}

// charts has a panel before and a panel after for each strategy that changed.
func (c *Comparison) charts() *ChartData {
	var end float64
	var panels []panel
	for _, s := range c.Strategies {
		if s.before == nil || s.after == nil || s.Judgement == Same || s.Judgement == Unclear {
			continue
		}
		for i, side := range []*results.BaselineStrategy{s.before, s.after} {
			p := panel{Name: render.Plain(s.Name) + []string{", before", ", after"}[i], Load: sketchedLoad(side.Load)}
			metrics := map[string]Value{}
			for _, change := range s.Metrics {
				metrics[change.Metric] = []Value{change.Before, change.After}[i]
			}
			if p.describe(metrics); p.Load != nil {
				panels, end = append(panels, p), max(end, p.Load.Step*float64(len(p.Load.First)))
			}
		}
	}
	scenario := c.scenario
	if scenario == nil {
		scenario = &results.Scenario{Duration: time.Duration(end * float64(time.Second))}
	}
	data := emptyCharts(scenario, 0)
	data.End, data.Panels = end, panels
	data.fitTop()
	return data
}

// sketchedLoad reads a baseline's sketch, or returns nil if it has no whole one.
func sketchedLoad(sketch *results.BaselineLoad) *load {
	if sketch == nil || sketch.Step <= 0 {
		return nil
	}
	l := &load{Step: sketch.Step}
	for _, series := range []struct {
		into *[]float64
		text string
	}{{&l.First, sketch.First}, {&l.Retries, sketch.Retries}, {&l.Peak, sketch.Peak}} {
		if values, _ := readValues(series.text); len(values) > 0 { // none if unreadable
			*series.into = numbers(values)
		}
		if series.text == "0" {
			*series.into = make([]float64, max(len(l.First), 1))
		}
		if len(l.First) == 0 || *series.into != nil && len(*series.into) != len(l.First) {
			return nil
		}
	}
	if sketch.Waves && l.Retries != nil {
		l.markWaves()
	}
	return l
}
