package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/cmd/internal/shard"
	"github.com/herdlab/herdlab/results"
)

// toLog is the --out that prints a record for merge, in place of saving it.
const toLog = "-"

// startFlag is --start-at.
type startFlag struct{ time.Time }

func (f *startFlag) add(cmd *cobra.Command) {
	cmd.Flags().Var(f, "start-at", "time zero, the same for live shards and their serve: RFC 3339, or seconds since 1970")
}

func (f *startFlag) Type() string { return "time" }

func (f *startFlag) Set(text string) (err error) {
	f.Time, err = shard.ParseStart(text, time.Now())
	return err
}

func (f *startFlag) String() string {
	if f.IsZero() {
		return ""
	}
	return f.Format(time.RFC3339Nano)
}

// shardFlags divide a run: they make this process one shard of it, or print the
// manifests that run them all.
type shardFlags struct {
	*results.Shard // nil without --shard
	start          startFlag
	kube           kubeFlags
}

func (f *shardFlags) add(cmd *cobra.Command, live bool) {
	cmd.Flags().Func("shard", "do only part `I/N` of the work, from 0/N, for herdlab merge; --out - then prints the record", func(text string) error {
		s, err := results.ParseShard(text)
		f.Shard = &s
		return err
	})
	if live {
		f.start.add(cmd)
	}
	f.kube.add(cmd)
}

// firstGiven returns the first of the named flags that is on the command line, or "".
func firstGiven(cmd *cobra.Command, names ...string) string {
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			return name
		}
	}
	return ""
}

// check finds the flags that do not go together, and whether the result could be saved.
func (f *shardFlags) check(cmd *cobra.Command, output *outputFlags) error {
	if err := f.kube.check(cmd); err != nil || f.kube.wanted(cmd) {
		return err
	}
	switch {
	case f.Shard == nil && output.out == toLog:
		return errors.New("--out - prints a shard's record, and needs --shard; for a summary, use --format json")
	case f.Shard == nil:
	case cmd.Flags().Changed("save-baseline"):
		return errors.New("a shard is only part of a run: give --save-baseline to herdlab merge")
	case cmd.Flags().Lookup("start-at") != nil && f.start.IsZero():
		return errors.New("live shards need one clock: give them all the same --start-at, as in --start-at $(($(date +%s) + 30))")
	}
	return output.checkOrLog(cmd)
}

// checkOrLog is check for a command that takes --out -.
func (f *outputFlags) checkOrLog(cmd *cobra.Command) error {
	if f.out != toLog {
		return f.check()
	}
	if cmd.Flags().Changed("format") {
		return errors.New("--out - prints the record in place of a report; give --format to herdlab merge")
	}
	return nil
}

// live returns the shard for a live plan, or nil. For manifests that is the first,
// since any shard is checked as the whole run.
func (f *shardFlags) live(cmd *cobra.Command) *results.Shard {
	if f.kube.wanted(cmd) {
		return &results.Shard{Count: f.kube.plan.Count}
	}
	if f.Shard != nil {
		f.Start = f.start.Time
	}
	return f.Shard
}

// missed stops an undivided run that is too late for its --start-at. A shard goes
// on, to save the record that says so.
func (f *shardFlags) missed() error {
	if late := shard.Late(f.start.Time); f.Shard == nil && !f.start.IsZero() && late != nil {
		return exitf(exitInvalid, "nothing was sent: %w", late)
	}
	return nil
}

// deliver passes a run on to save, as a shard that nothing judges if it is one.
func (f *shardFlags) deliver(cmd *cobra.Command, run *results.Run, gate *gateFlags, output *outputFlags,
	save func(*cobra.Command, *results.Run, *gateFlags) error,
) error {
	if f.Shard == nil {
		return save(cmd, run, gate)
	}
	gate.attach(run)
	run.MarkShard(*f.Shard)
	if output.out == toLog {
		return logRun(cmd, run)
	}
	return save(cmd, run, new(gateFlags))
}

// logRun prints a run for merge to read, and returns the error that gives the exit status.
func logRun(cmd *cobra.Command, run *results.Run) error {
	run.Version = version()
	if err := logRecord(cmd, run.Encode); err != nil || run.Valid() {
		return err
	}
	return new(gateFlags).finish(run, nil)
}

func logRecord(cmd *cobra.Command, encode func() ([]byte, error)) error {
	record, err := encode()
	if err == nil {
		err = shard.WriteLines(cmd.OutOrStdout(), record)
	}
	if err != nil {
		return exitError{exitInvalid, fmt.Errorf("%w: %w", errNotSaved, err)}
	}
	return nil
}
