package report

import (
	"strings"

	"github.com/herdlab/herdlab/internal/finding"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
)

// Finding is one thing that was seen to go wrong with one strategy.
type Finding struct {
	Strategy string              `json:"strategy"`
	Kind     results.FindingKind `json:"kind"`
	Title    string              `json:"title"`
	// Count is a total over seeds, of what Sentence says.
	Count    int64  `json:"count"`
	Sentence string `json:"sentence"`
	// Example is nil if no one call could be shown.
	Example *Story `json:"example,omitempty"`
	Fix     string `json:"fix"`
}

// Findings returns what went wrong in a run, by strategy and then most serious first.
func Findings(run *results.Run) []Finding {
	var findings []Finding
	for _, s := range run.Strategies {
		for _, kind := range finding.Kinds {
			facts := kind.Facts(&run.Scenario, s)
			if facts.Count == 0 {
				continue
			}
			f := Finding{Strategy: s.Name, Kind: kind.Name, Title: kind.Title, Count: facts.Count, Sentence: kind.Describe(facts), Fix: kind.Fix}
			if facts.Example != nil {
				f.Example = new(Tell(facts.Example, facts.Attempt))
			}
			findings = append(findings, f)
		}
	}
	return findings
}

// findingBlocks groups the findings by kind, so that each fix is given once.
func (s *Summary) findingBlocks() []render.Block {
	if len(s.Findings) == 0 {
		return nil
	}
	blocks := []render.Block{render.Except(render.Terminal, render.Heading("Findings"))}
	for _, kind := range finding.Kinds {
		findings := where(s.Findings, func(f Finding) bool { return f.Kind == kind.Name })
		if len(findings) == 0 {
			continue
		}
		first := findings[0]
		var who, lines []string
		var example render.Block
		for _, f := range findings {
			who = append(who, f.Strategy)
			lines = append(lines, f.Strategy+": "+f.Sentence)
			if example == nil && f.Example != nil {
				example = render.Details{
					Summary: "An example from " + f.Strategy + ", " + f.Example.Title,
					Blocks:  []render.Block{render.Code(strings.Join(f.Example.Lines(), "\n"))},
				}
			}
		}
		fix := "Usual fix: " + first.Fix
		brief := lines[0]
		if len(who) == 1 {
			brief = first.Sentence
		}
		blocks = append(blocks,
			render.Only(render.Terminal, render.Notice{Title: first.Title + " in " + render.JoinFew(who), Lines: []string{brief, fix}, Tone: render.Warn}),
			render.Except(render.Terminal, render.Notice{Title: first.Title, Lines: append(lines, fix), Tone: render.Warn}, example),
		)
	}
	return blocks
}
