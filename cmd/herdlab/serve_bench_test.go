//go:build bench && linux

package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

const (
	benchPath = "/v1/validate?email=a@example.com"
	benchBody = `{"email":"a@example.com","result":"valid"}`
)

// contender is a server under wrk's load, and the processes that make it up.
type contender struct {
	name, url string
	pids      []int
	cpu       time.Duration
	requests  float64
}

func bareServer(b *testing.B, latency time.Duration) *contender {
	body := []byte(benchBody)
	bare := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(latency)
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body)
	}))
	b.Cleanup(bare.Close)
	return &contender{name: "bare", url: bare.URL, pids: []int{os.Getpid()}}
}

func herdlabServer(b *testing.B, latency time.Duration, args ...string) *contender {
	s := startServe(b, nil, append(args, "--latency", latency.String(), "--outage", "none")...)
	return &contender{name: "serve", url: s.url, pids: []int{s.cmd.Process.Pid}}
}

var roomyLimit = []string{"--set", "provider.limits.0={rate: 1000000/s}"}

// BenchmarkServeCPU sets the whole command, with its recorder and metrics,
// beside a bare net/http handler that sends the same body. It needs wrk.
func BenchmarkServeCPU(b *testing.B) {
	for _, c := range []struct {
		name    string
		latency time.Duration
		args    []string
		unique  bool
	}{
		{"plain", 0, []string{"--set", "provider.limits=[]"}, false},
		{"limit", 0, roomyLimit, false},
		{"limit+unique", 0, roomyLimit, true},
		{"limit+log", 0, append([]string{"--log", "log"}, roomyLimit...), false},
		{"limit+20ms", 20 * time.Millisecond, roomyLimit, false},
	} {
		b.Run(c.name, func(b *testing.B) {
			load := []string{"-c" + strconv.Itoa(64+25*int(c.latency.Milliseconds()))}
			if c.unique {
				script := filepath.Join(b.TempDir(), "unique.lua")
				lua := `n = os.time() * 1e5; function request() n = n + 1; return wrk.format(nil, string.format("/v1/validate?email=%d@example.com", n)) end`
				if err := os.WriteFile(script, []byte(lua), 0o666); err != nil {
					b.Fatal(err)
				}
				load = append(load, "-s", script)
			}
			race(b, load, herdlabServer(b, c.latency, c.args...), bareServer(b, c.latency))
		})
	}
}

// BenchmarkServePeers needs wrk, toxiproxy-server and java, and WIREMOCK_JAR
// naming WireMock's standalone jar.
func BenchmarkServePeers(b *testing.B) {
	backend := bareServer(b, 0)
	control, front := freePort(b), freePort(b)
	toxiproxy := &contender{name: "toxiproxy", url: "http://127.0.0.1:" + front, pids: backend.pids}
	startPeer(b, toxiproxy, "http://127.0.0.1:"+control+"/proxies",
		fmt.Sprintf(`{"name": "p", "listen": "127.0.0.1:%s", "upstream": %q}`, front, strings.TrimPrefix(backend.url, "http://")),
		"toxiproxy-server", "-host", "127.0.0.1", "-port", control)

	port := freePort(b)
	wiremock := &contender{name: "wiremock", url: "http://127.0.0.1:" + port}
	startPeer(b, wiremock, wiremock.url+"/__admin/mappings",
		fmt.Sprintf(`{"request": {"urlPath": "/v1/validate"}, "response": {"body": %q}}`, benchBody),
		"java", "-jar", os.Getenv("WIREMOCK_JAR"), "--bind-address", "127.0.0.1", "--port", port, "--no-request-journal", "--disable-request-logging")
	wrk(b, wiremock.url, "-c64", "-d20s") // for the JIT

	race(b, []string{"-c64"}, herdlabServer(b, 0, "--set", "provider.limits=[]"), toxiproxy, wiremock)
}

func freePort(b *testing.B) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	defer l.Close()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

// startPeer runs a command, and posts its configuration once it listens.
func startPeer(b *testing.B, c *contender, url, config string, command ...string) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = b.TempDir()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	c.pids = append(c.pids, cmd.Process.Pid)
	for range 300 {
		if res, err := http.Post(url, "application/json", strings.NewReader(config)); err == nil && res.Body.Close() == nil && res.StatusCode == http.StatusCreated {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
	b.Fatalf("%q did not take its configuration", command)
}

// race loads each in turn, and gives the CPU per request of the first as a ratio of each other's.
func race(b *testing.B, load []string, all ...*contender) {
	for b.Loop() {
		for _, c := range all {
			before := cpuOf(b, c.pids)
			c.requests += wrk(b, c.url, append(load, "-d1s")...)
			c.cpu += cpuOf(b, c.pids) - before
		}
	}
	cost := func(c *contender) float64 { return float64(c.cpu.Microseconds()) / c.requests }
	b.ReportMetric(0, "ns/op")
	for i, c := range all {
		if b.ReportMetric(cost(c), c.name+"-µs"); i > 0 {
			b.ReportMetric(cost(all[0])/cost(c), "×"+c.name)
		}
	}
}

func wrk(b *testing.B, base string, args ...string) (requests float64) {
	out, err := exec.Command("wrk", append(args, "-t1", base+benchPath)...).Output()
	match := regexp.MustCompile(`(\d+) requests in`).FindSubmatch(out)
	if match == nil || strings.Contains(string(out), "Non-2xx") {
		b.Fatalf("wrk: %v\n%s", err, out)
	}
	requests, _ = strconv.ParseFloat(string(match[1]), 64)
	return requests
}

// cpuOf returns the user and system time of some processes.
func cpuOf(b *testing.B, pids []int) (total time.Duration) {
	for _, pid := range pids {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			b.Fatal(err)
		}
		_, rest, _ := strings.Cut(string(stat), ") ")
		for _, field := range strings.Fields(rest)[11:13] {
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * 10 * time.Millisecond
		}
	}
	return total
}
