package realtime

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/client/transport"
	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/internal/harness"
	"github.com/herdlab/herdlab/internal/tally"
	"github.com/herdlab/herdlab/results"
)

// Clients make a trial's calls through a transport for each tenant, and tell the
// trial of all that happens to them.
type Clients struct {
	tenants []tenant
	closed  context.Context
	close   context.CancelFunc
}

type tenant struct {
	tally.Tenant
	*transport.Transport
}

// Clients returns clients for the strategy under test and for the scenario's
// bystanders. The base must send exactly one request for each RoundTrip, as a
// live.Pool does. With identify, each attempt tells the provider its Identity.
func (t *Trial) Clients(underTest client.Strategy, base http.RoundTripper, identify bool) (*Clients, error) {
	observed := &harness.Base{RoundTripper: base, Seed: t.options.Seed, Start: t.options.Start, Observer: observer{t}, Exact: true}
	if identify {
		observed.Prepare = func(req *http.Request, data any, number int) {
			req.Header[server.AttemptHeader] = []string{data.(*Call).Identity(number).String()}
		}
	}
	cs := new(Clients)
	cs.closed, cs.close = context.WithCancel(context.Background())
	for _, s := range t.scenario.Tenants(underTest) {
		own := tenant{Tenant: tally.NewTenant(s)}
		options := transport.Options{Base: observed}
		if own.Shares {
			options.Unknown = func(_ http.Header, body []byte) bool { return bytes.Contains(body, []byte(`"result":"unknown"`)) }
		}
		var err error
		if own.Transport, err = transport.New(s, options); err != nil {
			return nil, err
		}
		cs.tenants = append(cs.tenants, own)
	}
	return cs, nil
}

// Send makes one call. It suits the Send of a live.Attack.
func (cs *Clients) Send(c *Call, req *http.Request) (*http.Response, error) {
	t := &cs.tenants[c.Tenant]
	origin := harness.Origin{Luck: c.Luck, Instance: t.Instance(&c.Arrival), Share: t.ShareKey(&c.Arrival), Data: c}
	resp, err := t.RoundTrip(req.WithContext(harness.WithOrigin(req.Context(), origin)))
	if err == nil && (resp.ContentLength < 0 || resp.ContentLength > transport.DefaultMaxBuffer) {
		content := resp.Body // it may be a stream with no end, which vegeta would read for ever
		resp.Body = closable{content, context.AfterFunc(cs.closed, func() { content.Close() })}
	}
	return resp, err
}

// closable is a body that Clients.Close closes, unless its reader has.
type closable struct {
	io.ReadCloser
	unwatch func() bool
}

func (c closable) Close() error {
	c.unwatch()
	return c.ReadCloser.Close()
}

// Close ends every call in progress. It suits the Stop of a live.Attack.
func (cs *Clients) Close() {
	cs.close()
	for _, t := range cs.tenants {
		t.Close()
	}
}

// observer passes what a transport reports on to a trial.
type observer struct{ trial *Trial }

func (o observer) Sent(data any, now time.Duration, a *client.Attempt) {
	o.trial.Send(data.(*Call), now, a.Key)
}

func (o observer) Ended(data any, sent, now time.Duration, number int, r client.Reply, err error) {
	o.trial.Receive(data.(*Call), results.Sent{Number: number, At: sent}, now, tally.AnswerOf(&r), err)
}

func (o observer) Decided(data any, e client.Event) { o.trial.Event(data.(*Call), &e) }

func (o observer) Finished(data any, now time.Duration, r client.Reply) {
	o.trial.End(data.(*Call), now, tally.OutcomeOf(&r))
}

func (o observer) Released(data any) { o.trial.Release(data.(*Call)) }
