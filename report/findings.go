package report

import (
	"slices"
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
			f := Finding{Strategy: s.Name, Kind: kind.Name, Title: kind.Title, Count: facts.Count, Sentence: kind.Describe(facts), Fix: kind.FixFor(facts)}
			if facts.Example != nil {
				f.Example = new(Tell(facts.Example, facts.Attempt))
			}
			findings = append(findings, f)
		}
	}
	return findings
}

// findingBlocks groups the findings by kind, so that no fix is given twice.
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
		var who, lines, fixes []string
		var example render.Block
		for _, f := range findings {
			who = append(who, f.Strategy)
			lines = append(lines, f.Strategy+": "+f.Sentence)
			if fix := describeFix(f.Fix, findings); !slices.Contains(fixes, fix) {
				fixes = append(fixes, fix)
			}
			if example == nil && f.Example != nil {
				example = render.Details{
					Summary: "An example from " + f.Strategy + ", " + f.Example.Title,
					Blocks:  []render.Block{render.Code(strings.Join(f.Example.Lines(), "\n"))},
				}
			}
		}
		brief := lines[0]
		if len(who) == 1 {
			brief = findings[0].Sentence
		}
		blocks = append(blocks,
			render.Only(render.Terminal, render.Notice{Title: kind.Title + " in " + render.JoinFew(who), Lines: append([]string{brief}, fixes...), Tone: render.Warn}),
			render.Except(render.Terminal, render.Notice{Title: kind.Title, Lines: append(lines, fixes...), Tone: render.Warn}, example),
		)
	}
	return blocks
}

// describeFix gives a fix, and says whom it is for unless it is that of all the findings.
func describeFix(fix string, findings []Finding) string {
	var who []string
	for _, f := range findings {
		if f.Fix == fix {
			who = append(who, f.Strategy)
		}
	}
	if len(who) == len(findings) {
		return "Usual fix: " + fix
	}
	return "Usual fix for " + render.JoinFew(who) + ": " + fix
}
