package service

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/herdlab/herdlab/internal/expect"
	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// rowName is the name of the one strategy in a provider's run.
const rowName = "clients"

// CheckExpectation says why a provider by itself could never judge an expectation.
func CheckExpectation(text string) error {
	e, err := expect.Parse(text)
	row := &results.Strategy{Sees: results.Observed{Attempts: true, Joined: true, Provider: true}}
	switch {
	case err != nil:
		return err
	case e.Strategy != "" && e.Strategy != rowName || e.Other != "":
		return errors.New("serve runs no strategies")
	case e.Metric.Within(row, 0, 0) == metric.Value{}:
		return fmt.Errorf("a provider cannot see %s", e.Metric.Name)
	}
	return nil
}

// Plan returns the run that Finish will, with no figures yet, so that expectations
// and a baseline can be checked against it beforehand.
func Plan(s *scenarios.Scenario, seed uint64) *results.Run {
	run := s.NewRun(results.Serve, []uint64{seed})
	// The scenario's traffic and strategies are not run, and nothing ends at its duration.
	run.Scenario.About = ""
	run.Scenario.Duration = settings.MaxDuration
	run.Scenario.Windows = nil
	run.Scenario.Assumptions = s.Provider.Describe()
	run.Notes, run.Expect = nil, nil
	for _, text := range s.Expect {
		if err := CheckExpectation(text); err != nil {
			run.Notes = append(run.Notes, fmt.Sprintf("The expectation %q was not applied: %v.", text, err))
		} else {
			run.Expect = append(run.Expect, text)
		}
	}
	run.Strategies = []*results.Strategy{{Name: rowName}}
	return run
}

// Finish is Close for a Provider that ran by itself. It returns a whole run, as long
// as the Provider served, with the faults as they really happened. The assumptions
// are listed after the scenario's.
func (p *Provider) Finish(assumptions ...string) *results.Run {
	record := p.Close()
	return p.runOf(record, p.described.Duration, assumptions)
}

// Snapshot is Finish for a Provider that goes on serving. The run is partial.
func (p *Provider) Snapshot(assumptions ...string) *results.Run {
	now := max(time.Since(p.Observer.Start()), time.Millisecond)
	described := *p.described
	described.Duration = now.Round(time.Millisecond)
	run := p.runOf(p.recordOf(p.Observer.Snapshot(&described, now)), described.Duration, assumptions)
	run.Partial = true
	run.Notes = append(run.Notes, fmt.Sprintf("This was saved %s after time zero, while the provider was still serving.", settings.FormatDuration(now.Round(time.Second))))
	return run
}

func (p *Provider) runOf(record Record, duration time.Duration, assumptions []string) *results.Run {
	start := p.Observer.Start()

	run := Plan(p.scenario, p.options.Seed)
	run.Started = start.UTC()
	run.Notes = append(run.Notes, record.Notes...)
	run.Invalid = record.Invalid
	s := &run.Scenario
	s.Duration = duration
	s.Assumptions = append(s.Assumptions, assumptions...)
	windows, changes := p.Control.History(start)
	for _, w := range windows {
		if w.From > 0 || w.To < s.Duration { // a fault that is always on is no disturbance
			s.Windows = append(s.Windows, results.Window{Kind: string(w.Kind), Label: w.Label, From: w.From, To: min(w.To, s.Duration)})
		}
	}
	for _, c := range changes {
		s.Assumptions = append(s.Assumptions, fmt.Sprintf("At %s: %s.", settings.FormatDuration(c.At.Round(100*time.Millisecond)), c.What))
	}
	if now := p.Server.Config(); !slices.Equal(now.Capacities(), p.scenario.Provider.Capacities()) {
		s.Capacities = nil // the limits changed during the run
	}

	row := record.Strategy
	row.Name, row.About = rowName, "Whatever called the provider."
	// Adding an empty timeline of the whole length extends one that ends early.
	row.Timeline.Add(&recorder.New(s, results.Options{}).Finish(0).Timeline)
	run.Strategies = []*results.Strategy{row}
	if row.Trials[0].Attempts == 0 {
		run.Notes = append(run.Notes, "No attempt reached the provider.")
	}
	return run
}
