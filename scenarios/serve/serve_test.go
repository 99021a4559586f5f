package serve_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios/serve"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestLooksLikeTheRealProvider(t *testing.T) {
	p := provider(t, `
provider: {latency: 0s, limits: [{rate: 1/h, burst: 1, per: api-key}]}
api:
  tls: {}
  key_header: x-token
  routes: [{method: get, path: "/users/{id}", status: 202, headers: {etag: hunter2}, body: '{"id": "{{path.id}}", "q": "{{query.q}}", "t": "hunter2"}'}]
  errors: [{status: 429, body: '{"error": "hunter2"}'}]`, serve.Options{})
	if err := p.Listen("0"); err != nil {
		t.Fatal(err)
	}
	pem, _ := os.ReadFile(p.CertFile())
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pem)
	wire := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	for _, c := range [][3]string{
		{"/users/7?q=%22", "a", `202 application/json hunter2  {"id": "7", "q": "\"", "t": "hunter2"}`},
		{"/users/7", "a", `429 application/json  3600 {"error": "hunter2"}`},
		{"/users/8", "b", `202`},
		{"/teams", "c", `404`},
	} {
		req, _ := http.NewRequest(http.MethodGet, p.URL()+c[0], nil)
		req.Header.Set("X-Token", c[1])
		res, err := wire.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(res.Body)
		h := res.Header
		if got := fmt.Sprintf("%d %s %s %s %s", res.StatusCode, h.Get("Content-Type"), h.Get("Etag"), h.Get("Retry-After"), body); !strings.HasPrefix(got, c[2]) {
			t.Errorf("got %s, want %s", got, c[2])
		}
	}
	run, _ := p.Finish()
	if data, _ := run.Encode(); bytes.Contains(data, []byte("hunter2")) || !bytes.Contains(data, []byte("1 request matched no route")) {
		t.Errorf("%s", data)
	}
	if _, err := os.Stat(p.CertFile()); err == nil {
		t.Error("the certificate was left behind")
	}
}

func TestLog(t *testing.T) {
	var keys []string
	for range 2 {
		synctest.Test(t, func(t *testing.T) {
			var log bytes.Buffer
			p := provider(t, "provider: {faults: [{kind: status, status: 429, first: 1}]}", serve.Options{Log: &log})
			for _, timeout := range []time.Duration{time.Second, time.Second, 5 * ms} {
				send(p.Transport(), timeout, "http://provider.test/ann@b.test?email=ann@b.test", "", "Authorization", "Bearer hunter2")
			}
			if _, err := p.Finish(); err != nil || strings.Contains(log.String(), "ann") || strings.Contains(log.String(), "hunter2") {
				t.Errorf("%v\n%s", err, &log)
			}
			var got []string
			for line := range bytes.Lines(log.Bytes()) {
				var entry map[string]any
				if err := json.Unmarshal(line, &entry); err != nil {
					t.Fatal(err)
				}
				got = append(got, fmt.Sprintln(entry["request_id"], entry["outcome"], entry["status"], entry["seconds"], entry["retry_after"]))
				keys = append(keys, entry["key"].(string))
			}
			if want := "req-1 throttled 429 0 1\nreq-2 ok 200 0.02 <nil>\nreq-3 abandoned 0 0.005 <nil>\n"; strings.Join(got, "") != want {
				t.Errorf("got %q", got)
			}
		})
	}
	if keys[0] != keys[2] || keys[0] == keys[3] {
		t.Errorf("a key's hash must be the same within a run, and differ between runs: %q", keys)
	}
}

func TestRunOutlastsTheScenario(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := provider(t, "provider: {faults: [{kind: outage, from: 2s, to: 4s}]}", serve.Options{})
		time.Sleep(72 * time.Hour)
		p.Control().Restart()
		for _, want := range []int{200, 503, 200} {
			if got := send(p.Transport(), time.Second, "http://provider.test/", ""); got != want {
				t.Errorf("status %d, want %d", got, want)
			}
			time.Sleep(3 * time.Second)
		}
		run, _ := p.Finish()
		timeline := run.Strategies[0].Timeline
		if got := fmt.Sprint(run.Scenario.Windows); got != "[{outage outage 2s 4s} {outage outage 72h0m2s 72h0m4s}]" ||
			timeline.Len() > 3000 || time.Duration(timeline.Len())*timeline.Step < run.Scenario.Duration || run.Scenario.Duration < 72*time.Hour {
			t.Errorf("windows %s, and %d steps of %v", got, timeline.Len(), timeline.Step)
		}
	})
}

// proxied returns a listening provider in front of a handler, and a way to call it.
func proxied(t *testing.T, yaml string, upstream http.HandlerFunc) (*serve.Provider, http.RoundTripper) {
	app := httptest.NewServer(upstream)
	t.Cleanup(app.Close)
	target, _ := guard.Rules{}.Target(strings.Replace(app.URL, "//", "//ann:hunter2@", 1) + "/base?key=hunter2")
	p := provider(t, yaml, serve.Options{Upstream: target})
	if err := p.Listen("0"); err != nil {
		t.Fatal(err)
	}
	return p, &http.Transport{DisableKeepAlives: true}
}

func TestUpstreamsAnswersAreRecorded(t *testing.T) {
	var seen atomic.Int32
	p, wire := proxied(t, "provider: {latency: 0s}\napi: {routes: [/own]}", func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" || r.RequestURI != "/base/v1/validate?key=hunter2&q=1" {
			t.Errorf("asked for %s with %q", r.RequestURI, password)
		}
		switch seen.Add(1) {
		case 1:
			w.Header().Set("Retry-After", "3600")
			w.WriteHeader(http.StatusTooManyRequests)
		case 2:
			panic(http.ErrAbortHandler)
		}
	})
	for i, want := range []int{429, 502, 200} {
		if got := send(wire, time.Minute, p.URL()+"/v1/validate?q=1", ""); got != want || int(seen.Load()) != i+1 {
			t.Errorf("status %d after %d requests upstream, want %d", got, seen.Load(), want)
		}
	}
	send(wire, time.Minute, p.URL()+"/own", "")
	run, _ := p.Finish()
	s := run.Strategies[0]
	data, _ := run.Encode()
	if total := s.Total(); total.Attempts != 4 || total.Throttled != 1 || total.Failures != 1 || s.Found(results.EarlyRetries) == nil || s.Sees.Provider ||
		bytes.Contains(data, []byte("hunter2")) || !bytes.Contains(data, []byte("answered 502 to 1 attempt")) {
		t.Errorf("%+v\n%s", total, data)
	}
}

func TestUpstreamDoesTheWorkWhateverTheClientHears(t *testing.T) {
	for _, c := range []struct {
		fault   string
		timeout time.Duration
		status  int
	}{
		{"{kind: lost-response}", time.Minute, 0},
		{"{kind: truncate}", time.Minute, 0},
		{"{kind: dribble, over: 20ms}", time.Minute, 200},
		{"{kind: slowdown, extra: 600ms}", 300 * ms, 0},
	} {
		bodies := make(chan string, 1)
		p, wire := proxied(t, "provider: {latency: 0s, faults: ["+c.fault+"]}", func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			bodies <- string(body)
			_, _ = w.Write(body)
		})
		status := send(wire, c.timeout, p.URL(), "an order")
		body := <-bodies
		if total := p.Close().Strategy.Total(); status != c.status || body != "an order" || total.Attempts != 1 || (total.Failures == 0) != (status == 200) {
			t.Errorf("%s: status %d, body %q, counts %+v", c.fault, status, body, total)
		}
	}
}

func TestCloseDoesNotWaitForTheUpstream(t *testing.T) {
	for _, faults := range []string{"[]", "[{kind: lost-response}]"} {
		asked := make(chan struct{})
		p, wire := proxied(t, "provider: {latency: 0s, faults: "+faults+"}", func(_ http.ResponseWriter, r *http.Request) {
			close(asked)
			<-r.Context().Done()
		})
		go send(wire, time.Hour, p.URL(), "")
		<-asked
		if record := p.Close(); record.Strategy.Total().Attempts != 1 || strings.Contains(fmt.Sprint(record.Notes), "502") {
			t.Errorf("%s: %+v", faults, record)
		}
	}
}

func TestTrafficOverTheCapIsNotSent(t *testing.T) {
	var dials atomic.Int32
	target, _ := guard.Rules{
		AllowHosts: []string{"api.test"}, MaxRate: 0.001,
		Lookup: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("192.0.2.1")}, nil
		},
		Dial: func(context.Context, string, string) (net.Conn, error) {
			dials.Add(1)
			return nil, errors.New("fake dialer")
		},
	}.Target("http://api.test")
	p := provider(t, "provider: {latency: 0s}", serve.Options{Upstream: target})
	if err := p.Listen("0"); err != nil {
		t.Fatal(err)
	}
	for _, want := range []int{502, 503, 503} {
		if got := send(&http.Transport{DisableKeepAlives: true}, time.Minute, p.URL(), ""); got != want {
			t.Errorf("status %d, want %d", got, want)
		}
	}
	if run, _ := p.Finish(); dials.Load() != 1 || run.Valid() || !strings.Contains(run.Invalid[0], "--max-rate (2 times)") {
		t.Errorf("%d dials; invalid: %q", dials.Load(), run.Invalid)
	}
}
