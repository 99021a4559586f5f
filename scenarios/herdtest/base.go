package herdtest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/internal/recorder"
	"github.com/herdlab/herdlab/internal/tally"
	"github.com/herdlab/herdlab/results"
)

var errOver = errors.New("herdtest: the scenario is over")

// base is the RoundTripper under the user's client. It records each attempt and
// hands it to the provider.
type base struct{ play *play }

// attempt is one request from the user's client. It is guarded by play.mu.
type attempt struct {
	flight    *flight // nil if it belongs to no call in progress
	counted   bool
	addresses []string
	sent      results.Sent
	answer    results.Answer // from its headers, once they have come
	settled   bool
}

func (b base) RoundTrip(original *http.Request) (*http.Response, error) {
	p := b.play
	if p.abandoned.Load() {
		<-never // parks a client that would spin for the rest of the test binary
	}
	req := *original
	addresses, err := addressesIn(&req)
	if err != nil {
		return nil, err
	}
	if p.over.Load() {
		time.Sleep(time.Second) // so that a client that retries for ever lets time move
		return nil, errOver
	}
	req.Header = make(http.Header, len(original.Header)+1)
	maps.Copy(req.Header, original.Header)
	a := p.begin(&req, addresses)

	resp, err := p.provider.RoundTrip(&req)
	if req.Context().Err() == nil {
		p.ownInstant()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.settle(a, errors.Join(err, req.Context().Err()))
		return nil, err
	}
	resp.Request = original
	reply := client.Reply{Status: resp.StatusCode}
	if !reply.OK() {
		reply.ReadHeaders(resp.Header.Get, time.Now())
	}
	a.answer = tally.AnswerOf(&reply)
	if !reply.OK() || resp.Body == http.NoBody || a.flight == nil || a.flight.returned {
		p.settle(a, nil)
	} else {
		resp.Body = &body{resp.Body, p, a} // it may yet be cut, or too slow
	}
	return resp, nil
}

// begin finds an attempt's call, records it, and tells the provider who it is.
func (p *play) begin(req *http.Request, addresses []string) *attempt {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.attempts++
	p.addressed = p.addressed || len(addresses) > 0
	f, carried := req.Context().Value(flightKey{}).(*flight)
	if !carried && len(addresses) > 0 {
		// Of several calls about one address, the one that has yet to send is the likeliest.
		calls := p.byAddress[addresses[0]]
		if i := slices.IndexFunc(calls, func(f *flight) bool { return f.attempts == 0 }); len(calls) > 0 {
			f = calls[max(i, 0)]
		}
	}
	now, key := p.trial.Now(), fakeprovider.KeyOf(req.Header.Get(server.IdempotencyHeader))
	a := &attempt{addresses: addresses}
	if f == nil || f.returned && len(f.open) == 0 { // background work, or nothing to go by
		a.counted = now >= 0 && now < p.scenario.Duration
		p.unjoined = p.unjoined || a.counted && !carried && len(addresses) == 0
		if a.counted {
			p.trial.Record(func(r *recorder.Recorder) { a.sent = r.Send(nil, now, key) })
		}
		return a
	}
	f.attempts++
	f.open, a.flight, a.sent = append(f.open, a), f, p.trial.Send(f.Call, now, key)
	f.Label(req.Header)
	req.Header[server.AttemptHeader] = []string{f.Identity(f.attempts).String()}
	return a
}

// settle records how an attempt ended, once. The caller holds p.mu.
func (p *play) settle(a *attempt, err error) {
	if a.settled {
		return
	}
	if a.settled = true; err != nil {
		a.answer = results.Answer{Failure: failureOf(err)}
	}
	if a.answer.OK() {
		for _, address := range a.addresses {
			p.answered[fakeprovider.KeyOf(address)] = true
		}
	}
	f, now := a.flight, p.trial.Now()
	if f == nil {
		if a.counted {
			p.trial.Record(func(r *recorder.Recorder) { r.Receive(nil, a.sent, now, a.answer) })
		}
		return
	}
	p.trial.Receive(f.Call, a.sent, now, a.answer, nil)
	f.answered = f.answered || a.answer.OK()
	if f.open = slices.DeleteFunc(f.open, func(o *attempt) bool { return o == a }); f.returned && len(f.open) == 0 {
		p.trial.Release(f.Call)
	}
}

func failureOf(err error) results.Failure {
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case op != nil && op.Op == "dial":
		return results.Refused
	case errors.Is(err, context.DeadlineExceeded):
		return results.TimedOut
	case errors.Is(err, context.Canceled):
		return results.Cancelled
	}
	return results.Broken
}

// body settles its attempt when it ends.
type body struct {
	io.ReadCloser
	play    *play
	attempt *attempt
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		b.settle(nil)
	} else if err != nil {
		b.settle(err)
	}
	return n, err
}

func (b *body) Close() error {
	b.settle(nil)
	return b.ReadCloser.Close()
}

func (b *body) settle(err error) {
	b.play.mu.Lock()
	defer b.play.mu.Unlock()
	b.play.settle(b.attempt, err)
}

// addressesIn returns the calls' addresses that a request holds in its URL or its
// body, which it replaces with a copy.
func addressesIn(req *http.Request) ([]string, error) {
	found := appendAddresses(appendAddresses(nil, req.URL.RawQuery), req.URL.Path)
	if req.Body == nil || req.Body == http.NoBody {
		return found, nil
	}
	defer req.Body.Close()
	content, err := io.ReadAll(req.Body)
	req.Body = io.NopCloser(bytes.NewReader(content))
	return appendAddresses(found, string(content)), err
}

// appendAddresses finds each address of the scenario's in text, however it is
// spelt or escaped, and appends the part before its @ in lower case.
func appendAddresses(found []string, text string) []string {
	for rest := strings.ToLower(text); ; {
		before, after, ok := strings.Cut(rest, "example.com")
		if !ok {
			return found
		}
		before, rest = strings.TrimSuffix(strings.TrimSuffix(before, "@"), "%40"), after
		word := before[strings.LastIndexFunc(before, func(r rune) bool { return (r < '0' || r > '9') && (r < 'a' || r > 'z') })+1:]
		if i := strings.IndexByte(word, 'u'); i >= 0 { // past the 20 of a %20
			found = append(found, word[i:])
		}
	}
}

func firstAddress(email string) string { return appendAddresses(nil, email)[0] }
