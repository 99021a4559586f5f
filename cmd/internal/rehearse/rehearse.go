// Package rehearse sends a scenario's traffic to real apps, while being their provider.
package rehearse

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/herdlab/herdlab/cmd/internal/remote"
	"github.com/herdlab/herdlab/cmd/internal/requests"
	"github.com/herdlab/herdlab/internal/process"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// App is one app to send traffic to. It is reported as a strategy is.
type App struct {
	Name string
	// Requests are taken in turn. With a Command, {port} in their URLs stands for a
	// free port.
	Requests []requests.Request
	// Command, if set, starts the app for each trial, which ends by stopping it. In
	// its arguments {url} is the provider's URL, {port} the app's port, {name} its
	// name and {ca} a file with the provider's certificate, if herdlab made one.
	Command []string
}

// AppOptions describe a rehearsal.
type AppOptions struct {
	remote.Options
	Apps    []App
	Answers Answers
	// Listen is the provider's address, by default a free port on loopback.
	Listen string
	// Env holds NAME=VALUE for commands, with the same placeholders.
	Env []string
	// Output, if set, gets what commands print.
	Output io.Writer
	// Ready is a path that answers 2xx once an app is ready. Without one, an app is
	// ready when it takes a connection. ReadyWithin is 30 s by default.
	Ready       string
	ReadyWithin time.Duration
	// Timeout, if not 0, is when a caller hangs up.
	Timeout time.Duration
	// SkipSafetyCheck sends the traffic whether or not it leads to the fake provider.
	SkipSafetyCheck bool
	// ProviderURL is where a shard finds the herdlab serve that is the app's provider.
	ProviderURL string
	// Serving, if set, is told once where the provider is, and of any certificate to trust.
	Serving func(url, certFile string)

	// attach is given the way to each provider in place of listening, in tests.
	attach func(http.RoundTripper)
}

// rehearsal is what the trials of a run of apps share.
type rehearsal struct {
	AppOptions
	scenario *scenarios.Scenario
	rows     []remote.Row
	relay    *relayClient // a shard's, unless the safety check is skipped
}

// Apps plans to send the scenario's traffic to each app in turn, while serving as
// its provider. The scenario's strategies are not used.
func Apps(s *scenarios.Scenario, options AppOptions) (*remote.Plan, error) {
	run, err := options.NewRun(s, results.Rehearse)
	if err != nil {
		return nil, err
	}
	if len(options.Apps) == 0 {
		return nil, errors.New("there is no app to rehearse")
	}
	r := &rehearsal{AppOptions: options, scenario: s}
	r.Listen = cmp.Or(r.Listen, "127.0.0.1:0")
	r.ReadyWithin = cmp.Or(r.ReadyWithin, 30*time.Second)
	for _, app := range r.Apps {
		if err := r.add(app, len(r.Apps)*len(run.Seeds)); err != nil {
			return nil, fmt.Errorf("%s: %w", app.Name, err)
		}
	}
	play := r.playServed
	if r.Shard != nil {
		if err := r.checkShard(); err != nil {
			return nil, err
		}
		play = r.playShard
	}
	plan, err := remote.NewPlan(s, run, r.rows, r.Options, play)
	if err != nil {
		return nil, err
	}
	if r.Shard != nil {
		run.Notes = append(run.Notes, "Shards of a rehearsal send no closing traffic, so the last calls met an idler provider.")
	}
	run.SafetyCheckSkipped = r.SkipSafetyCheck
	run.Scenario.About = "" // it describes the strategies
	run.Omitted = slices.DeleteFunc(run.Omitted, func(name string) bool { return run.Strategy(name) != nil })
	// What the scenario expects of its own strategies is skipped.
	for _, stack := range s.Stacks() {
		if len(s.Expect) > 0 && run.Strategy(stack.Name) == nil {
			run.Omitted = append(slices.Clip(run.Omitted), stack.Name)
		}
	}
	return plan, nil
}

// add checks an app for a run of so many trials, and adds its row.
func (r *rehearsal) add(app App, trials int) error {
	if slices.ContainsFunc(r.rows, func(row remote.Row) bool { return strings.EqualFold(row.Record.Name, app.Name) }) {
		return errors.New("two targets have this name")
	}
	if tls := r.scenario.API.TLS; tls != nil && tls.Cert == "" && len(app.Command) == 0 && trials > 1 {
		return errors.New("each trial would make a new certificate, which a running app would not trust; give api.tls a cert and a key")
	}
	set, err := r.requestsOf(app)
	if err != nil {
		return err
	}
	if len(app.Command) > 0 {
		if err := process.Find(app.Command[0]); err != nil {
			return err
		}
	}
	r.rows = append(r.rows, remote.Row{Record: &results.Strategy{Name: app.Name, About: about(set)}, Requests: set, FirstCalls: !r.SkipSafetyCheck})
	return nil
}

func about(set *requests.Set) string { return "A real app, called with " + set.String() + "." }

// requestsOf returns an app's requests, with a port that is free now in place of {port}.
func (r *rehearsal) requestsOf(app App) (*requests.Set, error) {
	list := slices.Clone(app.Requests)
	if slices.ContainsFunc(list, func(r requests.Request) bool { return strings.Contains(r.URL, requests.PortPlaceholder) }) {
		if len(app.Command) == 0 {
			return nil, errors.New("{port} is for an app that herdlab starts; give its command after --")
		}
		port, err := freePort()
		if err != nil {
			return nil, err
		}
		for i := range list {
			list[i].URL = strings.ReplaceAll(list[i].URL, requests.PortPlaceholder, port)
		}
	}
	return requests.NewSet(list, r.Placeholders, r.Rules)
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("cannot find a free port: %w", err)
	}
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}
