//go:build bench && linux

package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	benchPath = "/v1/validate?email=a@example.com"
	benchBody = `{"email":"a@example.com","result":"valid"}`
	// With this wrk sends requests 20 at a time, each about a new address.
	uniqueScript = `n = os.time() * 1e6
function request()
  local batch = {}
  for i = 1, 20 do n = n + 1; batch[i] = wrk.format(nil, string.format("/v1/validate?email=%d@example.com", n)) end
  return table.concat(batch)
end`
)

var roomyLimit = []string{"--set", "provider.limits.0={rate: 1000000/s}"}

// contender is a server under wrk's load, and the processes that make it up.
type contender struct {
	url  string
	pids []int
}

func (b *bench) bare(latency time.Duration) *contender {
	body := []byte(benchBody)
	bare := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(latency)
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body)
	}))
	b.Cleanup(bare.Close)
	return &contender{bare.URL, []int{os.Getpid()}}
}

// serve is the whole command, with a rate limit, its recorder and its metrics.
func (b *bench) serve(latency time.Duration) *contender {
	s := startServe(b, nil, append(roomyLimit, "--latency", latency.String(), "--outage", "none")...)
	return &contender{s.url, []int{s.cmd.Process.Pid}}
}

// configure posts a peer's configuration once it listens.
func (b *bench) configure(url, config string) {
	b.await(url, func() bool {
		res, err := http.Post(url, "application/json", strings.NewReader(config))
		return err == nil && res.Body.Close() == nil && res.StatusCode == http.StatusCreated
	})
}

func (b *bench) toxiproxy() *contender {
	backend, control, front := b.bare(0), b.freeAddress(), b.freeAddress()
	host, port, _ := net.SplitHostPort(control)
	pid := b.start("toxiproxy-server", "-host", host, "-port", port)
	b.configure("http://"+control+"/proxies", fmt.Sprintf(`{"name": "p", "listen": %q, "upstream": %q}`, front, strings.TrimPrefix(backend.url, "http://")))
	return &contender{"http://" + front, append(backend.pids, pid)}
}

func (b *bench) wiremock() *contender {
	address := b.freeAddress()
	host, port, _ := net.SplitHostPort(address)
	c := &contender{"http://" + address, []int{b.start("wiremock", "--bind-address", host, "--port", port, "--no-request-journal", "--disable-request-logging")}}
	b.configure(c.url+"/__admin/mappings", fmt.Sprintf(`{"request": {"urlPath": "/v1/validate"}, "response": {"body": %q}}`, benchBody))
	b.wrk(c, "-c64", "-d25s") // for the JIT
	return c
}

func benchServePeers(b *bench) {
	cost := b.race("-c64", b.serve(0), b.wiremock(), b.toxiproxy(), b.nginx(""))
	both := func(i int) string { return fmt.Sprintf("%.1f µs and %.1f µs a request", cost[0], cost[i]) }
	b.atMost(0.5, "`serve` against WireMock, CPU", cost[0]/cost[1], "×", both(1))
	b.atMost(0.5, "`serve` against Toxiproxy and its backend, CPU", cost[0]/cost[2], "×", both(2))
	b.row("`serve` against nginx, CPU", both(3), rounded(cost[0]/cost[3])+"×", "the limit")
}

func benchServeBare(b *bench) {
	for _, c := range []struct {
		work, connections string
		latency           time.Duration
	}{{"", "-c64", 0}, {", both waiting 20 ms", "-c500", 20 * time.Millisecond}} {
		cost := b.race(c.connections, b.serve(c.latency), b.bare(c.latency))
		b.atMost(1.3, "`serve` against a bare net/http handler"+c.work+", CPU", cost[0]/cost[1], "×", fmt.Sprintf("%.1f µs and %.1f µs a request", cost[0], cost[1]))
	}
}

func benchServeMemory(b *bench) {
	c, script, requests := b.serve(0), b.write("unique.lua", uniqueScript), 0.0
	peakAfter := func(n float64) float64 {
		for requests < n {
			requests += b.wrk(c, "-c16", "-d2s", "-s", script)
		}
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.pids[0]))
		b.must(err)
		return b.number(`VmHWM:\s*(\d+)`, status) * 1024 / 1e6
	}
	early, late := peakAfter(2e6), peakAfter(10e6)
	b.atMost(1.1, "`serve`, growth of memory from 2 to 10 million requests", late/early, "×", fmt.Sprintf("%.0f MB and %.0f MB; each about a new address", early, late))
}

// race loads each in turn, five times over, and returns their microseconds of CPU for a request.
func (b *bench) race(connections string, all ...*contender) []float64 {
	cost, requests := make([]float64, len(all)), make([]float64, len(all))
	for range 5 {
		for i, c := range all {
			before := b.cpuOf(c)
			requests[i] += b.wrk(c, connections, "-d1s")
			cost[i] += float64((b.cpuOf(c) - before).Microseconds())
		}
	}
	for i := range cost {
		cost[i] /= requests[i]
	}
	return cost
}

func (b *bench) wrk(c *contender, args ...string) (requests float64) {
	out := b.measure(append([]string{"wrk", "-t1", c.url + benchPath}, args...)...).stdout
	if strings.Contains(string(out), "Non-2xx") {
		b.Fatalf("%s", out)
	}
	return b.number(`(\d+) requests in`, out)
}

// number finds the one that a pattern captures.
func (b *bench) number(pattern string, text []byte) float64 {
	b.Helper()
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if match == nil {
		b.Fatalf("no %s in:\n%s", pattern, text)
	}
	n, err := strconv.ParseFloat(string(match[1]), 64)
	b.must(err)
	return n
}

// cpuOf returns a contender's user and system time so far.
func (b *bench) cpuOf(c *contender) (total time.Duration) {
	for _, pid := range c.pids {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		b.must(err)
		_, rest, _ := strings.Cut(string(stat), ") ")
		for _, field := range strings.Fields(rest)[11:13] {
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * 10 * time.Millisecond
		}
	}
	return total
}
