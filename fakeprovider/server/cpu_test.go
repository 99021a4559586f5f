//go:build bench && unix

package server_test

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/herdlab/herdlab/fakeprovider/server"
)

// BenchmarkCPUPerRequest sets the server beside a bare net/http handler that
// sends the same body. The load comes from wrk, whose own CPU is not counted.
func BenchmarkCPUPerRequest(b *testing.B) {
	const limit = ", limits: [{rate: 10000000/s}]"
	for _, c := range []struct {
		name, yaml string
		latency    time.Duration
	}{{"plain", "latency: 0s", 0}, {"limit", "latency: 0s" + limit, 0}, {"limit+20ms", "latency: 20ms" + limit, 20 * ms}} {
		b.Run(c.name, func(b *testing.B) {
			body := []byte(`{"email":"a@example.com","result":"valid"}` + "\n")
			bare := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				time.Sleep(c.latency)
				w.Header().Set("Content-Type", "application/json")
				_, _ = w.Write(body)
			}))
			defer bare.Close()
			ours, err := server.New(load(b, c.yaml), server.Options{}).Listen("127.0.0.1:0", server.ListenOptions{})
			if err != nil {
				b.Fatal(err)
			}
			defer ours.Close()

			connections := 64 + int(c.latency/ms)*25
			var bareCost, ourCost float64
			for b.Loop() {
				bareCost += cpuPerRequest(b, bare.URL, connections)
				ourCost += cpuPerRequest(b, ours.URL(), connections)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(bareCost/float64(b.N), "bare-µs")
			b.ReportMetric(ourCost/float64(b.N), "ours-µs")
			b.ReportMetric(ourCost/bareCost, "ratio")
		})
	}
}

func cpuPerRequest(b *testing.B, base string, connections int) (microseconds float64) {
	before := cpu(b)
	out, err := exec.Command("wrk", "-t1", "-d1s", "-c"+strconv.Itoa(connections), base+validate).Output()
	match := regexp.MustCompile(`(\d+) requests in`).FindSubmatch(out)
	if match == nil {
		b.Fatalf("wrk: %v\n%s", err, out)
	}
	requests, _ := strconv.ParseFloat(string(match[1]), 64)
	return float64((cpu(b) - before).Microseconds()) / requests
}

func cpu(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
