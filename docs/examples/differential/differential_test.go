package differential

import (
	"crypto/x509"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"golang.org/x/oauth2"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/client/transport"
)

// wire is a way to reach the server.
type wire struct {
	name, proto            string
	secure, http2, proxied bool
}

var wires = []wire{
	{name: "http1", proto: "HTTP/1.1"},
	{name: "http1-tls", proto: "HTTP/1.1", secure: true},
	{name: "http2-tls", proto: "HTTP/2.0", secure: true, http2: true},
	{name: "http2-cleartext", proto: "HTTP/2.0", http2: true},
	{name: "http1-proxy", proto: "HTTP/1.1", proxied: true},
	{name: "http2-tunnel", proto: "HTTP/2.0", secure: true, http2: true, proxied: true},
}

func plain() *http.Transport { return &http.Transport{MaxIdleConnsPerHost: 50} }

func likeDefault() *http.Transport { return http.DefaultTransport.(*http.Transport).Clone() }

func unwrapped(inner http.RoundTripper) http.RoundTripper { return inner }

type base struct {
	name  string
	inner func() *http.Transport
	wrap  func(http.RoundTripper) http.RoundTripper
}

var bases = []base{
	{"plain", plain, unwrapped},
	{"default", likeDefault, unwrapped},
	{"otelhttp", likeDefault, func(inner http.RoundTripper) http.RoundTripper { return otelhttp.NewTransport(inner) }},
	{"oauth2", plain, func(inner http.RoundTripper) http.RoundTripper {
		return &oauth2.Transport{Base: inner, Source: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "dummy"})}
	}},
}

// start serves the API on the wire, and returns its URL and a base that reaches it.
func (w wire) start(t *testing.T, b base) (string, http.RoundTripper) {
	server := httptest.NewUnstartedServer(newAPI())
	inner := b.inner()
	inner.TLSHandshakeTimeout = 0 // for a busy machine
	switch {
	case w.secure:
		server.EnableHTTP2 = w.http2
		server.StartTLS()
		inner.CloseIdleConnections() // makes its TLS settings, which a literal could not give and keep HTTP/2
		inner.TLSClientConfig.RootCAs = x509.NewCertPool()
		inner.TLSClientConfig.RootCAs.AddCert(server.Certificate())
	case w.http2:
		inner.Protocols = new(http.Protocols)
		inner.Protocols.SetUnencryptedHTTP2(true)
		server.Config.Protocols = inner.Protocols
		server.Start()
	default:
		server.Start()
	}
	t.Cleanup(server.Close)
	if w.proxied {
		proxy, _ := url.Parse(newProxy(t, server.Listener.Addr().String()).URL)
		inner.Proxy = http.ProxyURL(proxy)
	}
	t.Cleanup(inner.CloseIdleConnections)
	return server.URL, b.wrap(inner)
}

// play makes every exchange that the wire allows, and returns what the caller saw. With no
// strategy the client is bare.
func play(t *testing.T, w wire, b base, strategy *client.Strategy, caller func(*http.Request) string) []string {
	address, rt := w.start(t, b)
	if strategy != nil {
		policy, err := transport.New(*strategy, transport.Options{Base: rt, Caller: caller, MaxBuffer: maxBuffer})
		if err != nil {
			t.Fatal(err)
		}
		defer policy.Close()
		rt = policy
	}
	jar, _ := cookiejar.New(nil)
	s := &session{t: t, client: &http.Client{Transport: rt, Jar: jar}, url: address}
	exchanges := []func(*session){methods, redirects, cookies, compression, ranges, trailers, uploads, writes, feeds}
	if !w.http2 {
		exchanges = append(exchanges, upgrade)
	}
	if w.http2 || !w.proxied {
		exchanges = append(exchanges, duplex)
	}
	for _, exchange := range exchanges {
		exchange(s)
	}
	// Each server has a port of its own.
	port := address[strings.LastIndex(address, ":"):]
	for i := range s.notes {
		s.notes[i] = strings.ReplaceAll(s.notes[i], port, ":PORT")
	}
	return s.notes
}

// patient returns a named strategy whose timeouts a busy machine cannot reach.
func patient(t *testing.T, name string) *client.Strategy {
	strategy, err := client.Strategy{Name: name}.Resolve(*client.Default[client.Shared]())
	if err != nil {
		t.Fatal(err)
	}
	const factor = 1000
	strategy.Layers = slices.Clone(strategy.Layers)
	for i, layer := range strategy.Layers {
		if usual := layer.Timeout; usual != nil {
			strategy.Layers[i].Timeout = &client.Timeout{After: factor * usual.After, Connect: factor * usual.Connect}
		}
	}
	return &strategy
}

func TestEveryStrategyGivesWhatABareClientDoes(t *testing.T) {
	for _, w := range wires {
		for _, b := range bases {
			t.Run(w.name+"/"+b.name, func(t *testing.T) {
				t.Parallel()
				bare := play(t, w, b, nil, nil)
				if !strings.Contains(bare[0], w.proto+" 200") {
					t.Fatalf("the wire is not %s: %s", w.proto, bare[0])
				}
				// The strategies run side by side, as each waits for a feed to count as a stream.
				var runs sync.WaitGroup
				compare := func(title, name string, caller func(*http.Request) string) {
					t.Run(title, func(t *testing.T) {
						got := play(t, w, b, patient(t, name), caller)
						for i := range bare {
							if got[i] != bare[i] {
								t.Errorf("\n got %s\nbare %s", got[i], bare[i])
							}
						}
					})
				}
				for _, name := range client.Names() {
					runs.Go(func() { compare(name, name, nil) })
				}
				compare("resilient-with-a-caller", "resilient", func(*http.Request) string { return "one" })
				runs.Wait()
			})
		}
	}
}
