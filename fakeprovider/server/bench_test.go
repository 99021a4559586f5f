package server_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/herdlab/herdlab/fakeprovider/server"
)

func BenchmarkTransport(b *testing.B) {
	s := server.New(load(b, "latency: 0s, limits: [{rate: 1000000/s}]"), server.Options{})
	defer s.Close()
	wire := s.Transport()
	req, _ := http.NewRequest(http.MethodGet, "http://provider.test"+validate, nil)
	b.ReportAllocs()
	for b.Loop() {
		res, err := wire.RoundTrip(req)
		if err != nil {
			b.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, res.Body)
		res.Body.Close()
	}
}
