package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/herdlab/herdlab/cmd/internal/rehearse"
	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/render"
)

// remoteFlags are what rehearse and run --provider-url share: the request to
// send to something real, and the rules that keep it safe.
type remoteFlags struct {
	method, body, bodyFile string
	headers                []string
	caFile                 string
	rules                  guard.Rules
	abortIf                []string
	rest                   time.Duration
	dryRun                 bool

	set *pflag.FlagSet
}

func (f *remoteFlags) add(cmd *cobra.Command) {
	f.set = pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := f.set
	flags.SortFlags = false
	flags.StringVarP(&f.method, "method", "X", "", "the request's `method` (default: GET, or POST with a body)")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "a `header` of the request, such as 'X-Request-Id: {id}' (repeatable)")
	flags.StringVar(&f.body, "body", "", "the request's body, as `text` that may hold {id}, {uuid} or {email}")
	flags.StringVar(&f.bodyFile, "body-file", "", "the request's body, from a `file`")
	flags.StringVar(&f.caFile, "ca-cert", "", "trust the certificates in this PEM `file`, for https")
	f.rules.AddFlags(flags)
	flags.StringArrayVar(&f.abortIf, "abort-if", nil, "stop when this `breach` lasts, such as 'success < 50% for 5s' (repeatable)")
	flags.DurationVar(&f.rest, "rest", 2*time.Second, "the pause between trials")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the timeline and the worst-case load, and send nothing")
	cmd.Flags().AddFlagSet(flags)
}

// options returns what any plan takes.
func (f *remoteFlags) options(seeds []uint64) (rehearse.Options, error) {
	options := rehearse.Options{Seeds: seeds, Rules: f.rules, Rest: f.rest}
	for _, text := range f.abortIf {
		breach, err := rehearse.ParseBreach(text)
		if err != nil {
			return options, fmt.Errorf("--abort-if: %w", err)
		}
		options.AbortIf = append(options.AbortIf, breach)
	}
	if f.caFile != "" {
		pem, err := rehearse.ReadBody(f.caFile)
		if err != nil {
			return options, fmt.Errorf("--ca-cert: %w", err)
		}
		if options.TLS = (&tls.Config{RootCAs: x509.NewCertPool()}); !options.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return options, fmt.Errorf("--ca-cert: %s holds no certificate in PEM", f.caFile)
		}
	}
	return options, nil
}

var originPart = regexp.MustCompile(`^[A-Za-z]+://[^/?#]*`)

// requests returns the one request to a URL, or else those of a target file. With
// both, the file's go to the URL's host. The flags fill in what the file leaves out.
func (f *remoteFlags) requests(url, file string) ([]rehearse.Request, error) {
	given, err := f.request(url)
	if err != nil || file == "" {
		return []rehearse.Request{given}, err
	}
	if f.method != "" {
		return nil, errors.New("--method cannot be given with a target file, whose requests have their own")
	}
	list, err := rehearse.ReadTargets(file)
	if err != nil {
		return nil, err
	}
	origin := originPart.FindString(url)
	if url != "" && (origin == "" || len(strings.TrimSuffix(url, "/")) > len(origin)) {
		return nil, errors.New("with a target file, a URL gives only the host for its requests, such as http://127.0.0.1:3000")
	}
	for i := range list {
		r := &list[i]
		if origin != "" {
			r.URL = origin + originPart.ReplaceAllString(r.URL, "")
		}
		own := r.Header
		r.Header = http.Header{}
		maps.Copy(r.Header, given.Header)
		if len(r.Body) == 0 {
			r.Body = given.Body
		}
		maps.Copy(r.Header, own)
	}
	return list, nil
}

func (f *remoteFlags) request(url string) (r rehearse.Request, err error) {
	r = rehearse.Request{Method: http.MethodGet, URL: url, Header: http.Header{}, Body: []byte(f.body)}
	for _, line := range f.headers {
		if err := rehearse.AddHeader(r.Header, line); err != nil {
			return r, fmt.Errorf("--header: %w", err)
		}
	}
	switch {
	case f.body != "" && f.bodyFile != "":
		return r, errors.New("give --body or --body-file, not both")
	case strings.HasPrefix(f.body, "@"):
		return r, errors.New("--body is the text itself; name a file with --body-file")
	case f.bodyFile != "":
		if r.Body, err = rehearse.ReadBody(f.bodyFile); err != nil {
			return r, fmt.Errorf("--body-file: %w", err)
		}
	}
	if len(r.Body) > 0 {
		r.Method = http.MethodPost
		if r.Header["Content-Type"] == nil && json.Valid(r.Body) {
			r.Header.Set("Content-Type", "application/json")
		}
	}
	r.Method = cmp.Or(strings.ToUpper(f.method), r.Method)
	return r, nil
}

// redact takes the credentials out of the flags, for the command that a run saves.
func (f *remoteFlags) redact(scenario *scenarioFlags) {
	f.body = guard.Body(f.body)
	for i, line := range f.headers {
		f.headers[i] = guard.Header(line)
	}
	for i, set := range scenario.sets {
		scenario.sets[i] = guard.Setting(set)
	}
}

// session is a plan with all that the command line says of running it.
type session struct {
	cmd    *cobra.Command
	view   *liveView
	remote *remoteFlags
	export *exportFlags
	gate   *gateFlags
	output *outputFlags
	shards *shardFlags
}

// options returns the plan's options, joined to the view and the export.
func (s *session) options(seeds *seedFlags) (rehearse.Options, error) {
	list, err := seeds.list()
	if err := cmp.Or(err, s.shards.check(s.cmd, s.output)); err != nil {
		return rehearse.Options{}, err
	}
	s.view = newLiveView(s.cmd.ErrOrStderr())
	options, err := s.remote.options(list)
	options.Watch, options.Results = s.view.show, s.export.results()
	options.Shard, options.Start = s.shards.live(s.cmd), s.shards.start.Time
	return options, err
}

// run finds the last faults in the input, and then runs the plan or describes it.
func (s *session) run(plan *rehearse.Plan, command string) error {
	if err := s.gate.check(plan.Draft()); err != nil {
		return err
	}
	if s.remote.dryRun {
		if s.output.format == render.JUnit {
			return errors.New("a dry run has no checks to write as junit")
		}
		out := s.cmd.OutOrStdout()
		return errors.Join(plan.DryRun().Write(out, s.output.format, terminalOptions(out)), plan.Check())
	}
	if err := cmp.Or(plan.Check(), s.shards.missed()); err != nil {
		return err
	}
	if err := s.export.open(s.output.force); err != nil {
		return err
	}
	run, err := plan.Run(s.cmd.Context())
	s.view.clear()
	exported := s.export.close()
	if run == nil {
		if errors.Is(err, rehearse.ErrNotReady) {
			return exitError{exitInvalid, err}
		}
		return err
	}
	run.Command = command
	return errors.Join(exported, s.shards.deliver(s.cmd, run, s.gate, s.output, s.output.deliverOrKeep), err)
}
