package serve

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// Clients is the name of the one strategy in a run that Finish returns.
const Clients = "clients"

// Record is what a Provider saw.
type Record struct {
	// Strategy holds one trial, and has no name.
	Strategy *results.Strategy
	// Notes and Invalid belong in the run's fields of those names.
	Notes, Invalid []string
	// LogError says why Options.Log lacks some attempts, or is nil.
	LogError error
}

// Close stops serving and returns the record. Calls that have begun and not
// ended are unfinished. It must be called only once.
func (p *Provider) Close() Record {
	r := &p.recording
	r.mu.Lock()
	r.closed = true
	start, early := r.start, r.early
	r.mu.Unlock()
	if p.listener != nil {
		_ = p.listener.Close() // OnError has had its errors
	}
	p.server.Close()
	if p.proxy != nil {
		p.proxy.Close()
		p.inFlight.Lock()
		defer p.inFlight.Unlock()
	}
	if p.certFile != "" {
		_ = os.Remove(p.certFile)
	}
	now := max(time.Since(start), time.Millisecond)
	if p.opts.CallOf == nil {
		p.described.Duration = now.Round(time.Millisecond)
	}

	var record Record
	r.mu.Lock()
	joined, notes := r.calls.close()
	record.Strategy, record.Notes, r.calls = r.recorder.Finish(now), notes, nil
	r.habits.AddTo(record.Strategy)
	r.counts.Outcomes = record.Strategy.Trials[0].Outcomes
	r.mu.Unlock()
	record.Strategy.Sees.Joined = joined

	if r.log != nil {
		if record.LogError = r.log.close(); record.LogError != nil {
			record.Notes = append(record.Notes, "Trouble: "+record.LogError.Error()+".")
		}
	}
	p.explain(&record, early)
	return record
}

// explain says what the figures leave out, and what went wrong with the harness.
func (p *Provider) explain(record *Record, early int64) {
	note := func(format string, args ...any) { record.Notes = append(record.Notes, fmt.Sprintf(format, args...)) }
	if early > 0 {
		note("%s came before time zero, and count in no figure.", render.Plural(early, "attempt"))
	}
	if n := p.recording.uncounted; n > 0 && p.opts.Shards != nil {
		note("The shards' closing traffic and bystanders made %s, which count in no figure.", render.Plural(n, "more attempt"))
	}
	if strays := p.server.Counts().Strays; strays > 0 {
		note("%s matched no route, or had a body too large or cut short, and count in no figure.", render.Plural(int64(strays), "request"))
	}
	if p.control.ClosedPort() {
		note("While the port was closed, the provider could not count the attempts that it turned away.")
		// Attempts for each call would come out too low, and flatter the client.
		record.Strategy.Sees.Attempts = p.opts.CallOf == nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range p.troubles {
		switch {
		case t.invalid:
			record.Invalid = append(record.Invalid, fmt.Sprintf("%v (%s)", t.err, render.Plural(t.count, "time")))
		case t.kind == "upstream":
			note("herdlab itself answered 502 to %s. The first: %v.", render.Plural(t.count, "attempt"), t.err)
		}
	}
}

// CheckExpectation says why a provider by itself could never judge an expectation.
func CheckExpectation(text string) error {
	e, err := report.ParseExpectation(text)
	switch sees := (results.Observed{Attempts: true, Joined: true, Provider: true}); {
	case err != nil:
		return err
	case e.Strategy != "" && e.Strategy != Clients || e.Other != "":
		return errors.New("serve runs no strategies")
	case e.Metric.Within(&results.Strategy{Sees: sees}, 0, 0) == report.Value{}:
		return fmt.Errorf("a provider cannot see %s", e.Metric.Name)
	}
	return nil
}

// Plan returns the run that Finish will, with no figures yet, so that
// expectations and a baseline can be checked against it beforehand.
func Plan(s *scenarios.Scenario, seed uint64) *results.Run {
	run := s.NewRun(results.Serve, []uint64{seed})
	// The scenario's traffic and strategies are not run, and nothing ends at its duration.
	run.Scenario.About, run.Scenario.Duration, run.Scenario.Windows = "", settings.MaxDuration, nil
	run.Scenario.Assumptions, run.Notes, run.Expect = s.Provider.Describe(), nil, nil
	for _, text := range s.Expect {
		if err := CheckExpectation(text); err != nil {
			run.Notes = append(run.Notes, fmt.Sprintf("The expectation %q was not applied: %v.", text, err))
		} else {
			run.Expect = append(run.Expect, text)
		}
	}
	run.Strategies = []*results.Strategy{{Name: Clients}}
	return run
}

// Finish is Close for a Provider that ran by itself: it returns a whole run,
// as long as the Provider served, with the faults as they really happened. The
// error is Record.LogError, and takes nothing from the run.
func (p *Provider) Finish() (*results.Run, error) {
	record := p.Close()
	start, length := p.recording.start, p.described.Duration

	run := Plan(p.scenario, p.opts.Seed)
	run.Started, run.Notes, run.Invalid = start.UTC(), append(run.Notes, record.Notes...), record.Invalid
	s := &run.Scenario
	s.Duration = length
	if p.opts.Upstream != nil {
		s.Assumptions = append(s.Assumptions, "What no limit, fault or route answers goes on to "+p.opts.Upstream.String()+".")
	}
	windows, changes := p.control.History(start)
	for _, w := range windows {
		if w.From > 0 || w.To < length { // one that is always on is the provider's nature
			s.Windows = append(s.Windows, results.Window{Kind: string(w.Kind), Label: w.Label, From: w.From, To: min(w.To, length)})
		}
	}
	for _, c := range changes {
		s.Assumptions = append(s.Assumptions, fmt.Sprintf("At %s: %s.", settings.FormatDuration(c.At.Round(100*time.Millisecond)), c.What))
	}
	if now := p.server.Config(); !slices.Equal(now.Capacities(), p.scenario.Provider.Capacities()) {
		s.Capacities = nil // no one line was the limit throughout
	}

	strategy := record.Strategy
	strategy.Name, strategy.About = Clients, "Whatever called the provider."
	strategy.Timeline.Add(&recorder.New(s, results.Options{}).Finish(0).Timeline) // to the end, however quiet
	run.Strategies = []*results.Strategy{strategy}
	if strategy.Trials[0].Attempts == 0 {
		run.Notes = append(run.Notes, "No attempt reached the provider.")
	}
	return run, record.LogError
}
