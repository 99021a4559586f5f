package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/cmd/internal/admin"
	"github.com/herdlab/herdlab/cmd/internal/rehearse"
	"github.com/herdlab/herdlab/cmd/internal/requests"
	"github.com/herdlab/herdlab/cmd/internal/serving"
	"github.com/herdlab/herdlab/cmd/internal/shard"
	"github.com/herdlab/herdlab/internal/facade"
	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/service"
	"github.com/herdlab/herdlab/internal/store"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

type serveFlags struct {
	listen, admin, upstream, log string
	tls                          bool
	cert, key                    string
	seed                         uint64
	stopAfter                    time.Duration
	start                        startFlag
	rules                        guard.Rules
	scenario                     scenarioFlags
	gate                         gateFlags
	output                       outputFlags
}

func serveCommand() *cobra.Command {
	f := serveFlags{output: outputFlags{mayLog: true}}
	cmd := &cobra.Command{
		Use:   "serve [SCENARIO]",
		Short: "Be the provider for any client, or a fault proxy before a real one",
		Long: `Run a scenario's provider until Ctrl-C or SIGTERM, then save a run with findings
about the clients that called it. The faults follow the scenario's timeline from
the start, and "herdlab admin" changes them while traffic flows. The scenario's
traffic and strategies are not used.`,
		Example: `  herdlab serve --rate-429 30% --retry-after 2s
  herdlab serve mine.yaml --listen 9000 --log attempts.jsonl
  herdlab serve --upstream http://127.0.0.1:3000 --latency 0s --outage 10s-20s`,
		Args: cobra.MaximumNArgs(1),
		RunE: f.run,
	}
	flags := flagsOf(cmd)
	flags.text(&f.listen, "listen", "127.0.0.1:8080", asGiven, "the provider's `address`; a port alone is on loopback, and port 0 is any free one")
	flags.text(&f.admin, "admin", "", asGiven, "the `address` of the admin API, health and metrics, or none (default: the next port, on loopback)")
	flags.text(&f.upstream, "upstream", "", redacted(guard.URL), "pass what no limit, fault or route answers on to this `URL`")
	flags.hostRules(&f.rules)
	flags.BoolVar(&f.tls, "tls", false, "serve HTTPS, with a new certificate for loopback")
	flags.text(&f.cert, "tls-cert", "", secretFile(requests.ReadBody), "serve HTTPS with this PEM `file`")
	flags.text(&f.key, "tls-key", "", secretFile(requests.ReadBody), "the PEM `file` with its key")
	flags.text(&f.log, "log", "", omitted, "append one line of JSON for each attempt to this `file`, or - for standard output")
	f.start.add(cmd)
	flags.duration(&f.stopAfter, "stop-after", 0, "stop and save this long after time zero, with no signal")
	flags.Uint64Var(&f.seed, "seed", 1, "the seed of the provider's draws")
	f.scenario.add(cmd)
	f.gate.add(cmd)
	f.output.add(cmd)
	return cmd
}

func (f *serveFlags) run(cmd *cobra.Command, args []string) error {
	s, options, err := f.prepare(cmd, args)
	if err == nil {
		err = f.output.check(cmd, store.Run)
	}
	if err != nil {
		return err
	}
	stderr := cmd.ErrOrStderr()
	options.Warn = func(err error) { fmt.Fprintln(stderr, "herdlab:", render.Plain(err.Error())) }
	if f.log == "-" {
		options.Log = cmd.OutOrStdout()
	} else if f.log != "" {
		file, err := openLog(f.log)
		if err != nil {
			return fmt.Errorf("--log: %w", err)
		}
		defer file.Close()
		options.Log = file
	}
	var relay *rehearse.Relay
	if !f.start.IsZero() {
		relay = rehearse.NewRelay(f.start.Time)
		options.Start, options.Mark = f.start.Time, relay.Mark
	}
	provider, err := serving.New(s, options)
	if err != nil {
		return err
	}
	if relay != nil {
		provider.Handler = relay.Handler(provider.Handler)
	}
	if err := provider.Open(f.listen, f.admin, os.Getenv(admin.TokenVariable)); err != nil {
		provider.Close()
		return err
	}
	ctx, stop := untilHangUp(cmd.Context()) // a closed terminal must not lose the run
	defer stop()
	var late error
	if !f.start.IsZero() {
		late = shard.Late(f.start.Time)
	}
	if late != nil {
		options.Warn(fmt.Errorf("the run will be invalid: %w", late))
	}
	printAddresses(stderr, s, provider, options.Upstream)

	if f.stopAfter > 0 {
		ctx, stop = context.WithDeadline(ctx, cmp.Or(f.start.Time, time.Now()).Add(f.stopAfter))
		defer stop()
	}
	resultOf := func(run *results.Run) result {
		if late != nil {
			run.Invalid = append(run.Invalid, late.Error())
		}
		run.Version, run.Command = version(), savedCommand(cmd, args)
		if f.output.logs() {
			return forMerge(run)
		}
		return f.gate.judge(cmd, run)
	}
	if !f.output.logs() {
		provider.KeepSaving(ctx, func(run *results.Run) error { return f.output.save(resultOf(run)) })
	}
	<-ctx.Done()
	run, logErr := provider.Finish()
	if readerLeft(logErr) {
		logErr = nil // it has read all that it wanted
	} else if logErr != nil {
		logErr = exitError{exitInvalid, logErr}
	}
	result := resultOf(run)
	result.unrepeatable = true
	return errors.Join(f.output.deliver(cmd, result), logErr)
}

// prepare validates the input, before any port is taken.
func (f *serveFlags) prepare(cmd *cobra.Command, args []string) (*scenarios.Scenario, serving.Options, error) {
	options := serving.Options{Seed: f.seed}
	s, err := f.scenario.load(args)
	if err != nil {
		return nil, options, err
	}
	switch {
	case (f.cert == "") != (f.key == ""):
		return nil, options, errors.New("--tls-cert and --tls-key go together")
	case f.cert != "" || f.tls && s.API.TLS == nil:
		s.API.TLS = &facade.TLS{Cert: f.cert, Key: f.key}
	}
	if f.upstream != "" {
		if options.Upstream, err = f.rules.Target(f.upstream); err != nil {
			return nil, options, fmt.Errorf("--upstream: %w", err)
		}
	}
	for _, text := range f.gate.expect {
		if err := service.CheckExpectation(text); err != nil {
			return nil, options, fmt.Errorf("--expect: %w", err)
		}
	}
	return s, options, f.gate.check(cmd, service.Plan(s, f.seed))
}

// printAddresses says where the provider is and what it will do. Scripts wait for the last line.
func printAddresses(w io.Writer, s *scenarios.Scenario, provider *serving.Provider, upstream *guard.Target) {
	text := fmt.Sprintf("Serving %s at %s\n", render.Plain(s.Name), provider.URL())
	if url := provider.AdminURL(); url != "" {
		text += fmt.Sprintf("Admin API at %s, with /healthz and /metrics\n", url)
	}
	if upstream != nil {
		text += fmt.Sprintf("Passing attempts on to %s\n", render.Plain(upstream.String()))
	}
	if file := provider.CertFile(); file != "" {
		text += fmt.Sprintf("Have clients trust %s\n", file)
	}
	for _, line := range s.Provider.Describe() {
		text += "  " + render.Plain(line) + "\n"
	}
	fmt.Fprintln(w, text+"Ready. Ctrl-C stops, and saves the run.")
}
