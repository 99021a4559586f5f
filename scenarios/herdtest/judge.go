package herdtest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/herdlab/herdlab/internal/evidence"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
)

// Judge returns nil if the client in a run from [Play] has passed, and otherwise
// an error whose text is the diagnosis: the expectations that failed, what was
// seen to go wrong, one call that shows it, and the usual fix.
func Judge(run *results.Run) error {
	name := run.Strategies[0].Name
	summary := report.Summarise(run)
	failures := slices.Concat(run.Invalid, summary.Failures())
	expected := run.Baseline != nil || slices.ContainsFunc(summary.Expectations, func(r report.Result) bool {
		return r.Strategy == name && r.Status != report.Skipped
	})
	findings := slices.DeleteFunc(slices.Clone(summary.Findings), func(f report.Finding) bool { return f.Strategy != name })
	if !expected {
		for _, f := range findings {
			failures = append(failures, f.Title)
		}
		total, lacking := run.Strategies[0].Total(), evidence.Lacking(run, run.Strategies[0])
		switch {
		case total.Outcomes[results.OK] == 0:
			failures = append(failures, "no call succeeded")
		case lacking != "":
			failures = append(failures, "it "+lacking)
		case !run.Strategies[0].Sees.Joined && total.Throttled+total.Failures > 0:
			failures = append(failures, "its retries could not be told from its other requests, so they were not judged: see the notes below, or give Expect")
		}
	}
	if len(failures) == 0 {
		return nil
	}

	var text strings.Builder
	fmt.Fprintf(&text, "%s failed %s:\n", name, run.Scenario.Name)
	for _, failure := range failures {
		fmt.Fprintf(&text, "  - %s\n", failure)
	}
	fmt.Fprintf(&text, "\n%s", table(summary))
	for _, f := range findings {
		if f.Example != nil {
			fmt.Fprintf(&text, "\n%s, as in %s\n  %s\n", f.Title, f.Example.Title, strings.Join(f.Example.Lines(), "\n  "))
		}
	}
	return errors.New(text.String())
}

// table returns a report as a terminal would show it.
func table(summary *report.Summary) string {
	var text strings.Builder
	if err := summary.Write(&text, "table", report.Options{}); err != nil {
		return err.Error()
	}
	return text.String()
}
