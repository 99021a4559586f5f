package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/process"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/serve"
)

const portPlaceholder = "{port}"

// App is one front door to drive. It is reported as a strategy is.
type App struct {
	Name string
	// Requests are taken in turn. With a Command, {port} in their URLs stands for a
	// free port.
	Requests []Request
	// Command, if set, starts the app for each trial, which ends by stopping it. In
	// its arguments {url} is the provider's URL, {port} the app's port, {name} its
	// name and {ca} a file with the provider's certificate, if herdlab made one.
	Command []string
}

// AppOptions describe a rehearsal.
type AppOptions struct {
	Options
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
	// Serving, if set, is told once where the provider is, and of any certificate to trust.
	Serving func(url, certFile string)

	// attach stands in for listening, in tests.
	attach func(*serve.Provider)
}

// rehearsal is a Plan for apps.
type rehearsal struct {
	*Plan
	AppOptions
}

// Apps plans to send the scenario's traffic to each app in turn, while serving as
// its provider. The scenario's strategies are not used.
func Apps(s *scenarios.Scenario, options AppOptions) (*Plan, error) {
	p, err := newPlan(s, results.Rehearse, options.Options)
	if err != nil {
		return nil, err
	}
	if len(options.Apps) == 0 {
		return nil, errors.New("there is no app to rehearse")
	}
	r := &rehearsal{p, options}
	r.Listen, r.ReadyWithin = cmp.Or(r.Listen, "127.0.0.1:0"), cmp.Or(r.ReadyWithin, 30*time.Second)
	for _, app := range options.Apps {
		if err := r.add(app); err != nil {
			return nil, fmt.Errorf("%s: %w", app.Name, err)
		}
	}
	p.run.Omitted = slices.DeleteFunc(p.run.Omitted, func(name string) bool { return p.run.Strategy(name) != nil })
	// What the scenario expects of its own strategies is skipped.
	for _, stack := range s.Stacks() {
		if len(s.Expect) > 0 && p.run.Strategy(stack.Name) == nil {
			p.run.Omitted = append(slices.Clip(p.run.Omitted), stack.Name)
		}
	}
	p.run.Scenario.About = "" // it tells of the strategies
	p.play = r.play
	return p, r.describeShard()
}

func (r *rehearsal) add(app App) error {
	if slices.ContainsFunc(r.entrants, func(e *entrant) bool { return strings.EqualFold(e.name, app.Name) }) {
		return errors.New("two targets have this name")
	}
	if tls := r.scenario.API.TLS; tls != nil && tls.Cert == "" && len(app.Command) == 0 && len(r.Apps)*len(r.options.Seeds) > 1 {
		return errors.New("each trial would make a new certificate, which a running app would not trust; give api.tls a cert and a key")
	}
	requests, err := r.place(app)
	if err != nil {
		return err
	}
	if len(app.Command) > 0 {
		if err := process.Find(app.Command[0]); err != nil {
			return err
		}
	}
	r.entrants = append(r.entrants, &entrant{name: app.Name, requests: requests, most: 1})
	r.run.Strategies = append(r.run.Strategies, &results.Strategy{Name: app.Name, About: about(requests)})
	return nil
}

func about(rs *requests) string { return "A real app, called with " + rs.String() + "." }

// place returns an app's requests, with a port that is free now in place of {port}.
func (r *rehearsal) place(app App) (*requests, error) {
	list := slices.Clone(app.Requests)
	if slices.ContainsFunc(list, func(r Request) bool { return strings.Contains(r.URL, portPlaceholder) }) {
		if len(app.Command) == 0 {
			return nil, errors.New("{port} is for an app that herdlab starts; give its command after --")
		}
		port, err := freePort()
		if err != nil {
			return nil, err
		}
		for i := range list {
			list[i].URL = strings.ReplaceAll(list[i].URL, portPlaceholder, port)
		}
	}
	return newRequests(list, r.options.Rules)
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

// play serves as an app's provider from before it starts until after it stops.
func (r *rehearsal) play(ctx context.Context, t *turn) (err error) {
	d := newDoor(r, t)
	d.provider, err = r.newProvider(d)
	if err != nil {
		return err
	}
	var record *results.Strategy
	if err = r.listen(d.provider, t); err == nil {
		record, err = r.drive(ctx, d)
	}
	served := d.provider.Close()
	if record == nil {
		return err
	}
	t.record, t.invalid = served.Strategy, append(t.invalid, served.Invalid...)
	t.record.Trials[0].Bystanders = record.Trials[0].Bystanders
	t.notes = slices.Concat(served.Notes, d.explain(&t.record.Trials[0].Counts, t.record.Sees.Joined))
	return err
}

func (r *rehearsal) newProvider(d *door) (*serve.Provider, error) {
	const distant = 10 * 365 * 24 * time.Hour // until the app is ready
	t := d.turn
	return serve.New(r.scenario, serve.Options{
		Seed: t.recording.Seed, Keep: t.recording.Keep, Start: time.Now().Add(distant), CallOf: d.joins.callOf,
	})
}

func (r *rehearsal) listen(provider *serve.Provider, t *turn) error {
	if r.attach != nil {
		r.attach(provider)
		return nil
	}
	if err := provider.Listen(r.Listen); err != nil {
		t.invalid = append(t.invalid, err.Error())
		return err
	}
	if r.Listen = provider.Addr(); t.serial == 0 && r.Serving != nil {
		r.Serving(provider.URL(), provider.CertFile())
	}
	return nil
}

// drive has the app up for one trial. It returns the front door's own record, or
// nil if the trial did not begin.
func (r *rehearsal) drive(ctx context.Context, d *door) (*results.Strategy, error) {
	t := d.turn
	app, err := r.start(ctx, t, d.provider)
	if err != nil {
		return nil, t.notReady(err, "")
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	app.onExit(ctx, stop)

	if err = r.awaitReady(ctx, t, app != nil); err == nil {
		d.pool, err = r.connect(ctx, t)
	}
	if err != nil {
		output, death := app.end()
		if death != nil {
			err = fmt.Errorf("%w before it was ready", death)
		}
		return nil, t.notReady(err, output)
	}
	record, err := d.open(ctx, stop)
	at := d.trial.Now()
	output, death := app.end()
	if death != nil && err == nil {
		reason := fmt.Sprintf("%v at %s; the figures end there", death, moment(at))
		t.invalid = append([]string{reason}, slices.DeleteFunc(t.invalid, func(s string) bool { return s == errExited.Error() })...)
		if output != "" {
			err = fmt.Errorf("%s: %w%s", t.name, death, output)
		}
	}
	return record, err
}
