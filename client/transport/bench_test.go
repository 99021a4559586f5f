package transport_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/herdlab/herdlab/client/transport"
	"github.com/herdlab/herdlab/internal/harness"
)

type instant struct{}

func (instant) RoundTrip(*http.Request) (*http.Response, error) { return reply(200), nil }

func BenchmarkRoundTrip(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "body") }))
	defer server.Close()
	wire := new(http.Transport)
	const usual = "retry, breaker, {timeout: 1s}"
	exact := &harness.Base{RoundTripper: instant{}, Start: time.Now(), Exact: true}
	for name, rt := range map[string]http.RoundTripper{
		"bare":     wire,
		"loopback": build(b, usual, transport.Options{Base: wire}),
		"default":  build(b, usual, transport.Options{}),
		"wrapped":  build(b, usual, transport.Options{Base: instant{}}),
		"exact":    build(b, usual, transport.Options{Base: exact}),
		"shared":   build(b, "dedupe, "+usual, transport.Options{Base: exact}),
	} {
		b.Run(name, func(b *testing.B) {
			req, _ := http.NewRequest(http.MethodGet, server.URL, nil)
			b.ReportAllocs()
			for b.Loop() {
				resp, err := rt.RoundTrip(req)
				if err != nil {
					b.Fatal(err)
				}
				_, _ = io.Copy(io.Discard, resp.Body)
				resp.Body.Close()
			}
		})
	}
}
