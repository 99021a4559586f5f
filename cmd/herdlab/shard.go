package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/cmd/internal/shard"
	"github.com/herdlab/herdlab/internal/schema"
	"github.com/herdlab/herdlab/internal/store"
	"github.com/herdlab/herdlab/results"
)

// startFlag is --start-at.
type startFlag struct{ time.Time }

func (f *startFlag) add(cmd *cobra.Command) {
	flagsOf(cmd).value(f, "start-at", omitted, "time zero, the same for live shards and their serve: RFC 3339, or seconds since 1970")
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
	shard *schema.Shard // nil without --shard
	start startFlag
	kube  kubeFlags
}

func (f *shardFlags) add(cmd *cobra.Command, output *outputFlags, live bool) {
	output.mayLog = true
	flags := flagsOf(cmd)
	flags.Func("shard", "do only part `I/N` of the work, from 0/N, for herdlab merge; --out - then prints the record", func(text string) error {
		s, err := schema.ParseShard(text)
		f.shard = &s
		return err
	})
	flags.mark("shard", omitted)
	if live {
		f.start.add(cmd)
	}
	f.kube.add(cmd)
}

// check finds the flags that do not go together, and whether the result could be saved.
func (f *shardFlags) check(cmd *cobra.Command, output *outputFlags, kind store.Kind) error {
	if err := f.kube.check(cmd); err != nil || wantsManifests(cmd) {
		return err
	}
	switch {
	case f.shard == nil && output.logs():
		return errors.New("--out - prints a shard's record, and needs --shard; for a summary, use --format json")
	case f.shard == nil:
	case cmd.Flags().Changed("save-baseline"):
		return errors.New("a shard is only part of a run: give --save-baseline to herdlab merge")
	case cmd.Flags().Lookup("start-at") != nil && f.start.IsZero():
		return errors.New("live shards need one clock: give them all the same --start-at, as in --start-at $(($(date +%s) + 30))")
	}
	return output.check(cmd, kind)
}

// live returns the shard for a live plan, or nil. For manifests it returns shard 0,
// since every shard checks the load of the whole run.
func (f *shardFlags) live(cmd *cobra.Command) *schema.Shard {
	if wantsManifests(cmd) {
		return &schema.Shard{Count: f.kube.options.Count}
	}
	if f.shard != nil {
		f.shard.Start = f.start.Time
	}
	return f.shard
}

// checkLate refuses an undivided run that has missed its --start-at. A late shard is
// not refused here: it saves an invalid run, for merge to report.
func (f *shardFlags) checkLate() error {
	if late := shard.Late(f.start.Time); f.shard == nil && !f.start.IsZero() && late != nil {
		return exitf(exitInvalid, "nothing was sent: %w", late)
	}
	return nil
}

// result returns a new run as a result. A shard's is not judged: it only carries the
// expectations and the baseline to merge.
func (f *shardFlags) result(cmd *cobra.Command, run *results.Run, gate *gateFlags, output *outputFlags) result {
	if f.shard == nil {
		return gate.judge(cmd, run)
	}
	gate.attach(run)
	run.MarkShard(*f.shard)
	if output.logs() {
		return forMerge(run)
	}
	return new(gateFlags).judge(cmd, run)
}
