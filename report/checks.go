package report

import (
	"strings"

	"github.com/herdlab/herdlab/internal/expect"
	"github.com/herdlab/herdlab/internal/render"
)

// Passed reports whether the run is valid, met its expectations and is no worse
// than its baseline.
func (s *Summary) Passed() bool { return s.Valid && len(s.Failures()) == 0 }

// Failures returns one line for each check that failed.
func (s *Summary) Failures() []string {
	var lines []string
	for _, r := range s.Expectations {
		if r.Status == Failed {
			lines = append(lines, r.String())
		}
	}
	if s.Baseline != nil {
		lines = append(lines, s.Baseline.Failures...)
	}
	return lines
}

// outcomeOfChecks says whether the run passed, if it had anything to pass.
func (s *Summary) outcomeOfChecks() render.Block {
	if failures := s.Failures(); len(failures) > 0 {
		return render.FailureNotice(failures)
	}
	var passed []string
	if n := len(where(s.Expectations, func(r Result) bool { return r.Status == Passed })); n > 0 {
		passed = append(passed, render.Plural(n, "expectation")+" met")
	}
	if s.Baseline != nil {
		passed = append(passed, "nothing is worse than the baseline")
	}
	if len(passed) == 0 {
		return nil
	}
	return render.Notice{Title: "Passed: " + strings.Join(passed, ", and "), Tone: render.Good}
}

var statusTones = map[expect.Status]render.Tone{Passed: render.Good, Failed: render.Bad, Skipped: render.Muted}

func (s *Summary) checks() []render.Block {
	var blocks []render.Block
	if len(s.Expectations) > 0 {
		table := render.NewTable("strategy", "expectation", "result", "found")
		for _, r := range s.Expectations {
			table.Add(render.Cell{Text: r.Strategy}, render.Cell{Text: r.Expectation},
				render.Cell{Text: string(r.Status), Tone: statusTones[r.Status]}, render.Cell{Text: r.Detail})
		}
		blocks = append(blocks, render.Heading("Expectations"), table)
	}
	if s.Baseline != nil {
		blocks = append(blocks, render.Heading("Against the baseline"), render.Group(s.Baseline.Blocks()))
	}
	return blocks
}
