package audit

import (
	"bytes"
	"context"
	"io"
	"mime"
	"net/http"
	"sync"
	"time"

	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/internal/keyhash"
	"github.com/herdlab/herdlab/internal/observer"
	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/results"
)

const (
	maxBody = 4 << 20
	anyPath = "/{path:.*}"
)

// record runs the probe. It calls started at the client's first attempt.
func (o *observation) record(ctx context.Context, s subject, options *Options, started func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		call  *observer.OneCall
		limit *time.Timer

		mu     sync.Mutex
		bodies []bodyDigest // one for each attempt that was recorded
		paths  []string
	)
	accept := func(r *http.Request, body []byte) bool {
		mu.Lock()
		defer mu.Unlock()
		switch len(bodies) {
		case o.maxAttempts:
			return false
		case 0:
			limit.Reset(o.patience)
			started()
		}
		bodies = append(bodies, digestOf(r.Header, body))
		if o.group == healthyProbe {
			paths = append(paths, r.URL.Path)
		}
		return true
	}
	call = observer.NewOneCall(observer.Options{
		Options:    results.Options{TraceLimit: o.maxAttempts},
		Routes:     []observer.Route{{Path: anyPath, Status: http.StatusOK}},
		HonourKeys: true,
	}, accept)
	cutOff := func() {
		call.Stop()
		cancel()
	}
	provider := o.newProvider(options.IgnorePaths, call.Observe, func(r *http.Request, body []byte) any {
		tag := call.Tag(r, body)
		mu.Lock()
		defer mu.Unlock()
		if len(bodies) == o.maxAttempts {
			cutOff()
		}
		return tag
	})

	launched := time.Now()
	limit = time.AfterFunc(max(options.Patience, time.Minute), cutOff)
	defer limit.Stop()
	exit, err := s.call(ctx, provider, o.write)
	ended := time.Now()
	o.exit, o.cutOff = exit, ctx.Err() != nil
	o.partialBodies = provider.Counts().Strays
	provider.Close()

	o.Trace, o.findings = call.Finish(ended, results.Unfinished) // the checks read o.exit, not the outcome
	o.waits = recorder.Waits(&o.Trace, nil)
	o.startUp = call.Start().Sub(launched)
	mu.Lock()
	defer mu.Unlock()
	o.bodies, o.paths = bodies, paths
	return err
}

// newProvider returns a provider that follows the probe's script on every path but the ignored ones.
func (p *probe) newProvider(ignorePaths []string, observe func(server.Observation), tag func(*http.Request, []byte) any) *server.Server {
	script := fakeprovider.DefaultConfig()
	script.Latency.Mean = 0
	// The provider answers alike with any key or none, and the observer counts commits by key.
	script.Idempotency.Keys = fakeprovider.KeysIgnored
	if p.fault != nil {
		script.Faults = []fakeprovider.Fault{*p.fault}
	}
	aside := map[string]http.Handler{}
	for _, path := range ignorePaths {
		aside[path] = http.HandlerFunc(grantToken)
	}
	return server.New(script, server.Options{
		MaxBody: maxBody,
		Aside:   aside,
		Routes:  []server.Route{{Path: anyPath, Success: http.HandlerFunc(succeed)}},
		Tag:     tag,
		Observe: observe,
	})
}

func succeed(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"ok":true,"result":"valid"}`+"\n")
}

// grantToken answers an ignored path in a way that an OAuth client accepts.
func grantToken(w http.ResponseWriter, r *http.Request) {
	_, _ = io.CopyN(io.Discard, r.Body, maxBody)
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"ok":true,"access_token":"herdlab","token_type":"Bearer","expires_in":3600}`+"\n")
}

type bodyDigest struct {
	size int
	hash uint64
}

// digestOf leaves out a multipart boundary, which a client may draw afresh.
func digestOf(h http.Header, body []byte) bodyDigest {
	if _, parameters, _ := mime.ParseMediaType(h.Get("Content-Type")); parameters["boundary"] != "" {
		body = bytes.ReplaceAll(body, []byte(parameters["boundary"]), nil)
	}
	return bodyDigest{len(body), keyhash.Of(body)}
}
