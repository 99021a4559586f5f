package trials

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/herdlab/herdlab/results"
)

func newRun(seeds ...uint64) *results.Run {
	return &results.Run{Seeds: seeds, Strategies: []*results.Strategy{{Name: "a"}, {Name: "b"}, {Name: "c"}}}
}

func record(t *Trial) {
	t.Record = &results.Strategy{Sees: results.Observed{Joined: true}, Trials: []results.Trial{{Seed: t.Seed}}}
}

// summary writes each row with the seeds that it holds, as in "a12 b12".
func summary(run *results.Run) string {
	var rows []string
	for _, row := range run.Strategies {
		text := row.Name
		for _, trial := range row.Trials {
			text += fmt.Sprint(trial.Seed)
		}
		rows = append(rows, text)
	}
	return strings.Join(rows, " ")
}

func TestARunThatEndsEarlyKeepsItsRowsPaired(t *testing.T) {
	broken := errors.New("broken")
	problem := func(t *Trial) error { t.Problems = []string{"late", "late"}; return nil }
	stop := func(t *Trial) error { t.Problems, t.Stopped = []string{"died"}, true; return nil }
	interrupt := func(t *Trial) error { t.Interrupted = true; return nil }
	fail := func(t *Trial) error { t.Record = nil; return broken }
	for _, c := range []struct {
		name, at               string // at is the label of the trial that goes wrong
		do                     func(*Trial) error
		loop                   Loop
		rows, omitted, invalid string
		seeds, played          int
		partial                bool
		err                    error
	}{
		{name: "nothing goes wrong", rows: "a123 b123 c123", seeds: 3, played: 9},
		{name: "a problem lets the seed finish", at: "a on seed 2", do: problem, rows: "a12 b12 c12", invalid: "a on seed 2: late", seeds: 2, played: 6},
		{name: "a stop drops a later seed", at: "c on seed 2", do: stop, rows: "a1 b1 c1", invalid: "c on seed 2: died", seeds: 1, played: 6},
		{name: "a stop keeps part of the first", at: "b on seed 1", do: stop, rows: "a1 b1", omitted: "c", invalid: "b on seed 1: died", seeds: 1, played: 2},
		{name: "an interrupt", at: "b on seed 3", do: interrupt, rows: "a12 b12 c12", seeds: 2, played: 8, partial: true},
		{name: "an error", at: "b on seed 1", do: fail, rows: "a1", omitted: "b c", seeds: 1, played: 2, err: broken},
		{name: "an error at once", at: "a on seed 1", do: fail, omitted: "a b c", played: 1, err: broken},
		{name: "rows are kept", at: "b on seed 1", do: fail, loop: Loop{KeepRows: true}, rows: "a1 b c", seeds: 1, played: 2, err: broken},
		{name: "whole seeds", at: "b on seed 1", do: fail, loop: Loop{KeepRows: true, WholeSeeds: true}, rows: "a b c", played: 2, err: broken},
	} {
		t.Run(c.name, func(t *testing.T) {
			run, played := newRun(1, 2, 3), 0
			c.loop.Play = Each(func(_ context.Context, trial *Trial) error {
				played++
				record(trial)
				if trial.Label == c.at {
					return c.do(trial)
				}
				return nil
			})
			err := c.loop.Run(t.Context(), run)
			const form = "rows %q, omitted %q, invalid %q, %d seeds, %d played, partial %v, error %v"
			got := fmt.Sprintf(form, summary(run), strings.Join(run.Omitted, " "), strings.Join(run.Invalid, "; "), len(run.Seeds), played, run.Partial, err)
			if want := fmt.Sprintf(form, c.rows, c.omitted, c.invalid, c.seeds, c.played, c.partial, c.err); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestParallelTrialsAreAddedInOrderOfSeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run, start, last := newRun(1, 2, 3), time.Now(), 0
		loop := Loop{Workers: 9, Progress: func(done, total int) { last = done * 100 / total }}
		loop.Play = Each(func(_ context.Context, trial *Trial) error {
			time.Sleep(time.Duration(9-3*trial.Round-trial.Row) * time.Second) // the first ends last
			record(trial)
			return nil
		})
		err := loop.Run(t.Context(), run)
		if got := summary(run); err != nil || got != "a123 b123 c123" || time.Since(start) != 9*time.Second || last != 100 {
			t.Errorf("got %q and %v after %v, at %d%%", got, err, time.Since(start), last)
		}
	})
}

func TestAnErrorStopsOtherWorkersAndCancellingIsNoError(t *testing.T) {
	broken := errors.New("broken")
	for _, want := range []error{broken, nil} {
		ctx, cancel := context.WithCancel(t.Context())
		run := newRun(1, 2)
		err := Loop{Workers: 3, Play: Each(func(ctx context.Context, trial *Trial) error {
			if trial.Row == 2 {
				if want != nil {
					return want
				}
				cancel()
			}
			<-ctx.Done()
			return ctx.Err()
		})}.Run(ctx, run)
		cancel()
		if !errors.Is(err, want) || run.Partial != (want == nil) || len(run.Seeds) != 0 {
			t.Errorf("got %v, partial %v and seeds %v; want %v", err, run.Partial, run.Seeds, want)
		}
	}
}

func TestGroupsNotesSamplesAndJoining(t *testing.T) {
	run := newRun(7, 8)
	var order []string
	loop := Loop{Groups: [][]int{{2, 0}, {1}}, Keep: func(int64) bool { return true }}
	loop.Play = func(_ context.Context, group []*Trial) error {
		order = append(order, fmt.Sprint(group[0].Name, len(group), group[0].Keep != nil))
		for _, trial := range group {
			record(trial)
			if trial.Round == 1 && trial.Row != 1 {
				trial.Notes, trial.Record.Sees.Joined = []string{"unjoined"}, false
			}
		}
		return nil
	}
	if err := loop.Run(t.Context(), run); err != nil {
		t.Fatal(err)
	}
	if want := []string{"c2 true", "b1 true", "c2 false", "b1 false"}; !slices.Equal(order, want) {
		t.Errorf("played %q, want %q", order, want)
	}
	if want := []string{"a on seed 8: unjoined", "c on seed 8: unjoined"}; !slices.Equal(run.Notes, want) {
		t.Errorf("the notes are %q, want %q", run.Notes, want)
	}
	if run.Strategies[0].Sees.Joined || !run.Strategies[1].Sees.Joined {
		t.Error("a row is joined only if it was on every seed")
	}
}
