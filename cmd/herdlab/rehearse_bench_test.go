//go:build bench && linux

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios/live"
)

// BenchmarkRehearse sends 5,000 calls a second for 5 s to an app on the same
// machine that makes one attempt for each.
func BenchmarkRehearse(b *testing.B) {
	provider, pool := "127.0.0.1:"+freePort(b), live.NewPool(live.PoolOptions{})
	defer pool.Close()
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		resp, err := pool.RoundTrip(&http.Request{URL: &url.URL{Scheme: "http", Host: provider, Path: "/v1/validate", RawQuery: r.URL.RawQuery}})
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer resp.Body.Close()
		_, _ = io.Copy(w, resp.Body)
	}))
	defer app.Close()

	for b.Loop() {
		dir := filepath.Join(b.TempDir(), "run")
		cmd := exec.Command("herdlab", "rehearse", "flaky", "--set", "duration=5s", "--set", "traffic.0.rate=5000/s", "--set", "provider.faults=[]",
			"--listen", provider, "--target", app.URL+"/?email={email}", "--out", dir, "--expect", "success > 99.9%", "--expect", "amplification == 1")
		out, failure := cmd.CombinedOutput()
		run, err := results.Read(dir)
		if err != nil {
			b.Fatalf("%v:\n%s", err, out)
		}
		trial := run.Strategies[0].Trials[0]
		cpu := (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()) / time.Duration(trial.Calls)
		if failure != nil {
			b.Fatalf("lag p99 was %v, at %v of CPU a call:\n%s", trial.Lag.P99, cpu, out)
		}
		b.ReportMetric(float64(trial.Lag.P99)/float64(time.Millisecond), "ms-lag-p99")
		b.ReportMetric(float64(trial.Lag.Max)/float64(time.Millisecond), "ms-lag-max")
		b.ReportMetric(float64(cpu.Microseconds()), "cpu-µs/call")
	}
}
