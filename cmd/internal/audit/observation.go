package audit

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/results"
)

// observation is what one client did under one probe. Times count from its first
// attempt, which leaves start-up out.
type observation struct {
	probe
	results.Trace
	waits  []time.Duration
	bodies []body
	paths  []string // only of a healthy probe, and never saved
	// startUp is the time from its launch to its first attempt.
	startUp time.Duration
	// partial counts the requests whose body did not arrive whole.
	partial uint64
	// cutOff says that the audit ended the client. Otherwise exit is its own.
	cutOff bool
	exit   exit
	done   chan struct{} // closed once the probe has ended
}

type body struct {
	size int
	sum  uint64
}

// exit is how a client ended.
type exit struct {
	status int // -1 after a signal
	stderr string
}

func (e exit) String() string {
	if e.status < 0 {
		return "a signal"
	}
	return "exit " + strconv.Itoa(e.status)
}

const maxBody = 4 << 20

// record runs the probe. It calls started at the client's first attempt.
func (o *observation) record(ctx context.Context, s subject, options *Options, started func()) error {
	ctx, cutOff := context.WithCancel(ctx)
	defer cutOff()
	launched, limit := time.Now(), time.AfterFunc(max(options.Patience, time.Minute), cutOff)
	defer limit.Stop()
	aside := map[string]http.Handler{}
	for _, path := range options.IgnorePaths {
		aside[path] = http.HandlerFunc(grantToken)
	}

	var (
		mu    sync.Mutex
		zero  time.Time
		ended bool
	)
	provider := server.New(o.script(), server.Options{
		MaxBody: maxBody,
		Aside:   aside,
		Routes:  []server.Route{{Path: "/{path:.*}", Success: http.HandlerFunc(succeed)}},
		Tag: func(r *http.Request, content []byte) any {
			mu.Lock()
			defer mu.Unlock()
			if ended || len(o.Attempts) == o.attempts {
				return nil
			}
			if len(o.Attempts) == 0 {
				zero, o.Write = time.Now(), r.Method != http.MethodGet && r.Method != http.MethodHead
				o.startUp = zero.Sub(launched)
				limit.Reset(o.watch)
				started()
			}
			if o.group == healthyProbe {
				o.paths = append(o.paths, r.URL.Path)
			}
			o.Attempts = append(o.Attempts, results.Attempt{Sent: time.Since(zero), Key: idempotencyKey(r.Header)})
			o.bodies = append(o.bodies, fingerprint(r.Header, content))
			if len(o.Attempts) == o.attempts {
				cutOff()
			}
			return len(o.Attempts) - 1
		},
		Observe: func(seen server.Observation) {
			mu.Lock()
			defer mu.Unlock()
			// A client that is cut off has not given up by itself.
			if i, ok := seen.Tag.(int); ok && (!seen.Report.Abandoned || ctx.Err() == nil) {
				o.answer(i, seen.Attempt, seen.Ended.Sub(zero))
			}
		},
	})
	exit, err := s.call(ctx, provider, o.write)
	end, cut := time.Now(), ctx.Err() != nil
	partial := provider.Counts().Strays
	provider.Close()

	mu.Lock()
	defer mu.Unlock()
	ended, o.exit, o.cutOff, o.partial, o.Sent = true, exit, cut, partial, len(o.Attempts)
	if o.Sent > 0 {
		o.Ended = max(end.Sub(zero), o.Attempts[o.Sent-1].Sent)
	}
	for i := range o.Attempts {
		o.Attempts[i].Early = recorder.Earliness(&o.Trace, i+1) > 0
	}
	o.waits = recorder.Waits(&o.Trace, nil)
	return err
}

func (p *probe) script() fakeprovider.Config {
	script := fakeprovider.DefaultConfig()
	script.Latency.Mean, script.Idempotency.Keys = 0, fakeprovider.KeysIgnored
	if p.fault != nil {
		script.Faults = []fakeprovider.Fault{*p.fault}
	}
	return script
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

func (o *observation) answer(i int, seen *fakeprovider.Attempt, at time.Duration) {
	a, response := &o.Attempts[i], &seen.Response
	a.Ended = at
	switch {
	case seen.Report.Abandoned:
		a.Failure = results.TimedOut
	case response.Failure != fakeprovider.Intact:
		a.Status, a.Failure = response.Status, results.Broken
	case response.Status < http.StatusBadRequest:
		a.Status = http.StatusOK // as succeed wrote it
	default:
		a.Status, a.Hinted, a.RetryAfter = response.Status, response.RetryAfter.Valid, response.RetryAfter.Wait
	}
	// The script ignores keys, since providers differ in the header's name.
	a.Committed = seen.Report.Committed && (a.Key == 0 || !slices.ContainsFunc(o.Attempts[:i], func(b results.Attempt) bool {
		return b.Committed && b.Key == a.Key
	}))
}

// idempotencyKey stands for Idempotency-Key, or a vendor's spelling of it.
func idempotencyKey(h http.Header) uint64 {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		if strings.Contains(strings.ToLower(name), "idempoten") {
			return fakeprovider.KeyOf(h.Get(name))
		}
	}
	return 0
}

// fingerprint leaves out a multipart boundary, which a client may draw afresh.
func fingerprint(h http.Header, content []byte) body {
	if _, parameters, _ := mime.ParseMediaType(h.Get("Content-Type")); parameters["boundary"] != "" {
		content = bytes.ReplaceAll(content, []byte(parameters["boundary"]), nil)
	}
	return body{len(content), fakeprovider.KeyOf(content)}
}

func (o *observation) retried() bool { return len(o.Attempts) > 1 }

// gaveUp reports whether the client ended by itself after a single attempt.
func (o *observation) gaveUp() bool { return len(o.Attempts) == 1 && !o.cutOff }

// asleep reports whether the client had neither retried nor ended when it was cut off.
func (o *observation) asleep() bool { return len(o.Attempts) == 1 && o.cutOff }

func (o *observation) succeeded() bool {
	return slices.ContainsFunc(o.Attempts, func(a results.Attempt) bool { return a.OK() })
}

// lingered returns the time from the last answer to the client's end.
func (o *observation) lingered() time.Duration { return o.Ended - o.Attempts[len(o.Attempts)-1].Ended }

// lingering samples how long clients took to end by themselves after an answer.
func lingering(list []*observation) sample {
	return sampleOf(where(list, func(o *observation) bool {
		return !o.cutOff && o.Sent > 0 && (o.succeeded() || o.Sent == 1 && o.group != silentProbe)
	}), (*observation).lingered)
}

func startUps(list []*observation) sample {
	return sampleOf(list, func(o *observation) time.Duration { return o.startUp })
}

// timeline tells the observation in one line.
func (o *observation) timeline() string {
	const most = 10
	var steps []string
	for i, a := range o.Attempts {
		if i == most && len(o.Attempts) > most+1 {
			steps = append(steps, fmt.Sprintf("%d more", len(o.Attempts)-most))
			break
		}
		answer := strconv.Itoa(a.Status)
		switch {
		case a.Open():
			answer = "no answer"
		case a.Failure == results.TimedOut:
			answer = "left at " + clock(a.Ended)
		case a.Failure != "" && a.Status != 0:
			answer = "cut short"
		case a.Failure != "":
			answer = reset
		}
		steps = append(steps, clock(a.Sent)+" "+answer)
	}
	ending := o.exit.String()
	if o.cutOff {
		ending = "stopped by the audit"
	}
	return fmt.Sprintf("[%s] %s", o.label, strings.Join(append(steps, clock(o.Ended)+" "+ending), " → "))
}

func clock(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }
