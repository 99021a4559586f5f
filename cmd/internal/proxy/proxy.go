// Package proxy passes the attempts that the fake provider lets through to a
// real service, so that the limits and faults stand in front of it.
package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httputil"
	"regexp"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/request"
)

// Options connects a Proxy to its driver. The callbacks are called from many
// goroutines at once, and before anything is written to the client.
type Options struct {
	// Answered is told the status and headers that go back for a request.
	Answered func(ctx context.Context, status int, header http.Header)
	// Failed is told why a request got a 502 in place of the upstream's answer.
	Failed func(error)
	// Capped is told why a request got a 503 and was not passed on.
	Capped func(error)
}

// Proxy is an http.Handler that sends each request upstream once. It changes
// only the Host, Expect and the hop-by-hop headers.
type Proxy struct {
	target    *guard.Target
	opts      Options
	transport *http.Transport
}

// New returns a proxy for target, whose path, query and credentials are added
// to each request. Close it when done.
func New(target *guard.Target, opts Options) *Proxy {
	p := &Proxy{target: target, opts: opts, transport: target.Transport()}
	// Nothing is resent, so connections must be retired before any server would close them.
	p.transport.IdleConnTimeout = time.Second
	return p
}

// Close closes the idle connections to the upstream.
func (p *Proxy) Close() { p.transport.CloseIdleConnections() }

var noLog = log.New(io.Discard, "", 0)

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if p.leavesBase(r.URL.Path) {
		p.refuse(w, r, http.StatusBadRequest, "herdlab did not pass this request on: .. could lead out of the upstream's path.")
		return
	}
	if err := p.target.Admit(); err != nil {
		p.opts.Capped(err)
		p.refuse(w, r, http.StatusServiceUnavailable, "herdlab did not pass this request on: it is over --max-rate.")
		return
	}
	ours := w.Header().Clone() // ReverseProxy clears them after an informational response
	reverse := httputil.ReverseProxy{
		Rewrite: p.rewrite, Transport: p.transport, ErrorLog: noLog,
		ModifyResponse: func(res *http.Response) error {
			own := w.Header()
			maps.Copy(own, ours)
			own["Content-Type"] = nil // or net/http would guess one where the upstream gave none
			for name := range res.Header {
				delete(own, name)
			}
			p.opts.Answered(r.Context(), res.StatusCode, res.Header)
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if !errors.Is(r.Context().Err(), context.Canceled) {
				maps.Copy(w.Header(), ours)
				p.opts.Failed(errors.New("no answer from the upstream " + p.target.Addr() + ": " + guard.Error(err)))
				p.refuse(w, r, http.StatusBadGateway, "herdlab got no answer from the upstream.")
			}
		},
	}
	reverse.ServeHTTP(withoutContinue{w}, r)
}

// withoutContinue drops the upstream's 100 Continue. The client has had herdlab's, if it asked for one.
type withoutContinue struct{ http.ResponseWriter }

func (w withoutContinue) WriteHeader(status int) {
	if status != http.StatusContinue {
		w.ResponseWriter.WriteHeader(status)
	}
}

// Unwrap is for http.ResponseController.
func (w withoutContinue) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// leavesBase reports whether a request could carry the upstream URL's
// credentials to a path that is not under that URL's own.
func (p *Proxy) leavesBase(path string) bool {
	return strings.Trim(p.target.URL.Path, "/") != "" && parentStep.MatchString(path)
}

var parentStep = regexp.MustCompile(`[/\\]\.\.([/\\;]|$)`)

func (p *Proxy) rewrite(r *httputil.ProxyRequest) {
	// ReverseProxy has taken out the forwarding headers, and any part of the query that Go cannot parse.
	r.Out.URL.RawQuery = r.In.URL.RawQuery
	for _, name := range [...]string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}
	r.SetURL(p.target.URL)
	if user := p.target.URL.User; user != nil && r.Out.Header["Authorization"] == nil {
		password, _ := user.Password()
		r.Out.SetBasicAuth(user.Username(), password)
	}
	// When a reused connection breaks, net/http resends a read unless it has a body, however empty.
	if r.Out.Body == nil && !request.IsWrite(r.Out.Method) {
		r.Out.Body = io.NopCloser(strings.NewReader(""))
	}
	// It also resends a write with no body that has a key under one of these spellings. An
	// empty body would make that chunked, which some servers refuse.
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if key, ok := r.Out.Header[name]; ok && r.Out.Body == nil {
			delete(r.Out.Header, name)
			r.Out.Header[strings.ToLower(name)] = key
		}
	}
	r.Out.Header.Del("Expect") // the body has been read already
}

func (p *Proxy) refuse(w http.ResponseWriter, r *http.Request, status int, detail string) {
	p.opts.Answered(r.Context(), status, nil)
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"title": http.StatusText(status), "status": status, "detail": detail})
}
