package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sim"
)

type explainFlags struct {
	call       int64
	seed       uint64
	strategies []string
	output     outputFlags
}

func explainCommand() *cobra.Command {
	var f explainFlags
	cmd := &cobra.Command{
		Use:   "explain RUN",
		Short: "Tell one call's story, and why each step happened",
		Long: `Print the timeline of a call under each strategy of a saved run. Without --call,
pick telling ones. Any call of a simulated run can be told, by replaying it; other
runs keep a sample. Calls are numbered from 1 in order of arrival, and one number
is the same arrival under every strategy.`,
		Example: `  herdlab explain out
  herdlab explain out --call 250 --strategy backoff+jitter --seed 3`,
		Args: cobra.ExactArgs(1),
		RunE: f.run,
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().Int64Var(&f.call, "call", 0, "the call's `number` (default: some telling ones)")
	cmd.Flags().StringArrayVar(&f.strategies, "strategy", nil, "only this strategy's `name` (repeatable)")
	cmd.Flags().Uint64Var(&f.seed, "seed", 0, "the seed (default: the run's first)")
	f.output.addForShowing(cmd)
	return cmd
}

func (f *explainFlags) run(cmd *cobra.Command, args []string) error {
	if cmd.Flags().Changed("call") && f.call < 1 {
		return errors.New("--call must be 1 or more")
	}
	run, err := results.Read(args[0])
	if err != nil {
		return err
	}
	chosen, err := f.choose(run)
	if err != nil {
		return err
	}
	explanation := &report.Explanation{Scenario: run.Scenario.Name}
	for _, s := range chosen {
		if !cmd.Flags().Changed("seed") && len(s.Trials) > 0 {
			f.seed = s.Trials[0].Seed
		}
		traces, err := f.traces(cmd.Context(), run, s)
		if _, missing := errors.AsType[notKeptError](err); missing && len(chosen) > 1 {
			explanation.Notes = append(explanation.Notes, err.Error())
		} else if err != nil {
			return err
		}
		explanation.Add(s.Name, traces)
	}
	if len(explanation.Calls) == 0 {
		return errors.New(append(explanation.Notes, "this run holds no calls to explain")[0])
	}
	return f.output.show(cmd, []string{report.PageName}, func(dir string, replace bool) error {
		var page bytes.Buffer
		if err := explanation.Write(&page, render.HTML, report.Options{}); err != nil {
			return err
		}
		return report.SaveFiles(dir, replace, map[string][]byte{report.PageName: page.Bytes()})
	}, explanation.Write)
}

func (f *explainFlags) choose(run *results.Run) ([]*results.Strategy, error) {
	if len(f.strategies) == 0 {
		return run.Strategies, nil
	}
	var names []string
	for _, s := range run.Strategies {
		names = append(names, s.Name)
	}
	var chosen []*results.Strategy
	for _, name := range f.strategies {
		if run.Strategy(name) == nil {
			return nil, fmt.Errorf("the run has no strategy %q; %s", name, render.Plain(settings.Suggest(name, names)))
		}
		chosen = append(chosen, run.Strategy(name))
	}
	return chosen, nil
}

// notKeptError says that one strategy lacks the call, which another may have.
type notKeptError struct{ error }

// traces returns the calls to tell for one strategy.
func (f *explainFlags) traces(ctx context.Context, run *results.Run, s *results.Strategy) ([]results.Trace, error) {
	i := slices.IndexFunc(s.Trials, func(t results.Trial) bool { return t.Seed == f.seed })
	switch {
	case len(s.Trials) == 0:
		return nil, nil
	case i < 0:
		return nil, fmt.Errorf("the run has no seed %d; its seeds go from %d to %d", f.seed, s.Trials[0].Seed, s.Trials[len(s.Trials)-1].Seed)
	case f.call > s.Trials[i].Calls:
		return nil, notKeptError{fmt.Errorf("%q has no call %d: seed %d has %s", s.Name, f.call, f.seed, render.Plural(s.Trials[i].Calls, "call"))}
	}
	kept := s.Kept(f.seed)
	found := f.pick(kept)
	switch {
	case len(found) > 0 && (i == 0 || f.call != 0):
		return found, nil
	case run.Engine == results.Sim:
		again, err := replay(ctx, run, s, &s.Trials[i], f.call)
		if err != nil {
			return nil, err
		}
		return f.pick(again.Kept(f.seed)), nil
	case len(found) > 0 || f.call == 0:
		return found, nil
	}
	numbers := []string{"none"}
	for n, t := range kept[:min(len(kept), 20)] {
		numbers = append(numbers[:n], fmt.Sprint(t.Number))
	}
	return nil, notKeptError{fmt.Errorf("call %d of %q was not kept, and only a simulated run can be replayed; the calls kept include %s",
		f.call, s.Name, render.Join(numbers))}
}

func (f *explainFlags) pick(kept []results.Trace) []results.Trace {
	if f.call == 0 {
		return report.Telling(kept)
	}
	return slices.DeleteFunc(slices.Clone(kept), func(t results.Trace) bool { return t.Number != f.call })
}

// replay simulates one trial again, keeping a call, and makes sure that it is the same trial.
func replay(ctx context.Context, run *results.Run, s *results.Strategy, saved *results.Trial, call int64) (*results.Strategy, error) {
	scenario, err := scenarios.Parse("the run's scenario", []byte(run.Scenario.Source))
	if err == nil {
		err = scenario.Choose(s.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot replay the run: %w", err)
	}
	again, err := sim.Run(ctx, scenario, sim.Options{Seeds: []uint64{saved.Seed}, Keep: func(n int64) bool { return n == call }})
	if err != nil {
		return nil, fmt.Errorf("cannot replay the run: %w", err)
	}
	if !again.Valid() {
		return nil, exitf(exitInvalid, "the replay did not finish")
	}
	got := &again.Strategies[0].Trials[0]
	if got.Attempts != saved.Attempts || got.Outcomes != saved.Outcomes || got.LastAnswer != saved.LastAnswer {
		return nil, exitf(exitInvalid, "the replay of %q on seed %d does not match the saved run, so it would tell another call's story: "+
			"it has %d attempts and %d ok, the last at %v, against %d and %d at %v. The run was made by herdlab %q, and this is %q; "+
			"the same version, platform and traffic files give the same run",
			s.Name, saved.Seed, got.Attempts, got.Outcomes[results.OK], got.LastAnswer,
			saved.Attempts, saved.Outcomes[results.OK], saved.LastAnswer, run.Version, version())
	}
	return again.Strategies[0], nil
}
