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

	"github.com/herdlab/herdlab/cmd/internal/kube"
	"github.com/herdlab/herdlab/cmd/internal/rehearse"
	"github.com/herdlab/herdlab/internal/guard"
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

	names []string // of these flags
}

func (f *remoteFlags) add(cmd *cobra.Command) {
	flags := flagSet{pflag.NewFlagSet("", pflag.ContinueOnError)}
	flags.SortFlags = false
	flags.StringVarP(&f.method, "method", "X", "", "the request's `method` (default: GET, or POST with a body)")
	flags.mark("method", asGiven)
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "a `header` of the request, such as 'X-Request-Id: {id}' (repeatable)")
	flags.mark("header", redacted(guard.Header))
	flags.text(&f.body, "body", "", redacted(guard.Body), "the request's body, as `text` that may hold {id}, {uuid} or {email}")
	flags.text(&f.bodyFile, "body-file", "", secretFile(rehearse.ReadBody), "the request's body, from a `file`")
	flags.text(&f.caFile, "ca-cert", "", secretFile(rehearse.ReadBody), "trust the certificates in this PEM `file`, for https")
	flags.hostRules(&f.rules)
	flags.texts(&f.abortIf, "abort-if", asGiven, "stop when this `breach` lasts, such as 'success < 50% for 5s' (repeatable)")
	flags.duration(&f.rest, "rest", 2*time.Second, "the pause between trials")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the timeline and the worst-case load, and send nothing")
	flags.VisitAll(func(flag *pflag.Flag) { f.names = append(f.names, flag.Name) })
	cmd.Flags().AddFlagSet(flags.FlagSet)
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
		options.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		if !options.TLS.RootCAs.AppendCertsFromPEM(pem) {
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

func readTargetsAsJSON(path string) ([]byte, error) {
	list, err := rehearse.ReadTargets(path)
	return kube.TargetFile(list), err
}
