//go:build bench && linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/client/transport"
	"github.com/herdlab/herdlab/scenarios/herdtest"
)

// BenchmarkGrowth gives each command a usual input and one ten times as large,
// and prints what each cost. Give -benchtime 1x.
func BenchmarkGrowth(b *testing.B) {
	var parts []benchPart
	for _, g := range growths {
		parts = append(parts, benchPart{g.name, g.run})
	}
	runBench(b, "| Work | Size | CPU, s | Memory, MB | Growth of CPU |\n|---|---|---|---|--:|", append(parts, benchPart{"transport", benchTransport}, benchPart{"herdtest", benchHerdtest}))
}

// growth is a command whose input has a size.
type growth struct {
	name, work string
	usual      int
	command    func(b *bench, n int) []string
}

func (g growth) run(b *bench) {
	small, large := b.best(2, g.command(b, g.usual)...), b.measure(g.command(b, 10*g.usual)...)
	b.grew(g.work, g.usual, small.cpu, large.cpu, fmt.Sprintf("%.0f → %.0f", small.mb, large.mb))
}

func (b *bench) grew(work string, usual int, small, large float64, memory string) {
	ratio := fmt.Sprintf("%.1f×", large/small)
	if large > 15*small {
		ratio = "**" + ratio + "**"
	}
	b.row(work, fmt.Sprintf("%d → %d", usual, 10*usual), fmt.Sprintf("%.2f → %.2f", small, large), memory, ratio)
}

// each joins what line makes of 1 to n.
func each(n int, line func(i int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(line(i + 1))
	}
	return text.String()
}

// simOf simulates a scenario given as text, on one seed unless args say otherwise.
func (b *bench) simOf(scenario string, args ...string) []string {
	return saving(append([]string{"sim", b.write("scenario.yaml", scenario), "--seeds", "1"}, args...)...)
}

// after runs one command, and returns herdlab with other arguments.
func (b *bench) after(first []string, args ...string) []string {
	b.measure(first...)
	return append([]string{"herdlab"}, args...)
}

// badDay has a limit and an outage, so that each strategy has findings.
const badDay = `duration: 60s
provider: {limits: [{rate: 150/s}], faults: [{kind: outage, from: 20s, to: 25s}]}
`

const steady = badDay + "traffic: [{rate: 120/s}]\n"

func manyStrategies(n int) string {
	return steady + "strategies:\n" + each(n, func(i int) string {
		return fmt.Sprintf("- {name: s%d, layers: [{retry: {attempts: %d, base: %dms, jitter: none}}, {timeout: 1s}]}\n", i, 2+i%5, 10*i)
	})
}

var growths = []growth{
	{"seeds", "`sim`, seeds", 50, func(_ *bench, n int) []string {
		return saving("sim", "flaky", "--seeds", fmt.Sprint(n), "--set", "duration=10s")
	}},
	{"strategies", "`sim`, strategies with findings", 20, func(b *bench, n int) []string { return b.simOf(manyStrategies(n), "--seeds", "3") }},
	{"duration", "`sim`, seconds of an overload", 90, func(_ *bench, n int) []string {
		return saving("sim", "metastable", "--seeds", "1", "--set", fmt.Sprintf("duration=%ds", n))
	}},
	{"streams", "`sim`, streams", 100, func(b *bench, n int) []string {
		return b.simOf(badDay + "traffic:\n" + each(n, func(i int) string { return fmt.Sprintf("- {rate: 1/s, from: %dms}\n", i) }))
	}},
	{"bursts", "`sim`, bursts", 600, func(b *bench, n int) []string {
		return b.simOf(fmt.Sprintf("{duration: %ds, traffic: [{burst: 40, every: 1s}], provider: {limits: [{rate: 60/s, burst: 10}]}}", n))
	}},
	{"clients", "`sim`, closed-loop clients", 500, func(b *bench, n int) []string {
		return b.simOf(badDay + fmt.Sprintf("traffic: [{clients: %d, think: 5s}]", n))
	}},
	{"instances", "`sim`, instances of `resilient`", 1000, func(b *bench, n int) []string {
		return b.simOf(steady, "--seeds", "5", "--strategy", "resilient", "--set", fmt.Sprint("client.instances=", n))
	}},
	{"faults", "`sim`, faults", 20, func(b *bench, n int) []string {
		return b.simOf(fmt.Sprintf("duration: %ds\ntraffic: [{rate: 50/s}]\nprovider:\n  faults:\n", 10*n+10) + each(n, func(i int) string {
			return fmt.Sprintf("  - {kind: outage, from: %ds, to: %ds}\n", 10*i, 10*i+2)
		}))
	}},
	{"csv", "`sim`, rows of a CSV file", 100_000, func(b *bench, n int) []string {
		b.write("calls.csv", "time\n"+each(n, func(i int) string {
			return time.Unix(1.8e9, int64(i*7919%n)*1e7).UTC().Format(time.RFC3339Nano) + "\n"
		}))
		return b.simOf(fmt.Sprintf("{duration: %ds, traffic: [{replay: calls.csv}], strategies: [backoff]}", n/100))
	}},
	{"windows", "`report`, expectations with sliding windows", 10, func(b *bench, n int) []string {
		return b.after(b.simOf(steady, "--set", "duration=280s"), strings.Split("report;run"+each(n, func(i int) string {
			return fmt.Sprintf(";--expect;%s in every %ds", []string{"success >= 1%", "p99 < 1m", "peak < 1000000/s"}[i%3], i)
		}), ";")...)
	}},
	{"report", "`report` as HTML, strategies", 20, func(b *bench, n int) []string {
		return b.after(b.simOf(manyStrategies(n)), "report", "run", "--format", "html")
	}},
	{"diff", "`diff`, seeds", 200, func(b *bench, n int) []string {
		seeds := []string{"herdlab", "sim", "flaky", "--seeds", fmt.Sprint(n), "--set", "duration=2s", "--force", "--out"}
		b.measure(append(seeds, "old")...)
		return b.after(append(seeds, "new", "--set", "client.attempts=2"), "diff", "old", "new")
	}},
	{"explain", "`explain --call`, seconds replayed", 300, func(b *bench, n int) []string {
		return b.after(b.simOf(steady, "--set", fmt.Sprintf("duration=%ds", n)), "explain", "run", "--call", fmt.Sprint(100*n))
	}},
	{"merge", "`merge`, shards", 20, func(b *bench, n int) []string { return saving("merge", b.shards("sim", n, b.simulated())) }},
	{"sweep", "`sweep`, points", 12, func(_ *bench, n int) []string {
		return saving("sweep", "--vary", fmt.Sprintf("client.base=500ms..%dms:1ms", 499+n))
	}},
	{"tune", "`tune`, candidates", 50, func(_ *bench, n int) []string {
		return saving("tune", "double-click", "--seeds", "4", "--candidates", fmt.Sprint(n))
	}},
	{"targets", "`rehearse --dry-run`, targets in a file", 10_000, func(b *bench, n int) []string {
		return []string{"herdlab", "rehearse", "flaky", "--dry-run", "--targets", b.write("targets", each(n, func(i int) string {
			return fmt.Sprintf("GET http://127.0.0.1:3000/users/%d\nX-Id: {id}\n\n", i)
		}))}
	}},
	{"run", "`run`, calls a second", 500, func(b *bench, n int) []string {
		return saving("run", b.write("load.yaml", load{rate: n, duration: 2 * time.Second, timeout: time.Second}.scenario()))
	}},
}

type instantBase struct{}

func (instantBase) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, ContentLength: int64(len(benchBody)), Body: io.NopCloser(strings.NewReader(benchBody))}, nil
}

// benchTransport makes calls as a program would, each about a new address, to a base that answers at once.
func benchTransport(b *bench) {
	for _, name := range []string{"backoff+jitter", "resilient"} {
		cost := func(calls int) float64 {
			t, err := transport.New(client.Strategy{Name: name}, transport.Options{Base: instantBase{}})
			b.must(err)
			defer t.Close()
			before := b.ownCPU()
			for i := range calls {
				resp, err := t.Client().Get(fmt.Sprintf("http://provider.test/v1/validate?email=%d@example.com", i))
				b.must(err)
				resp.Body.Close()
			}
			return b.ownCPU() - before
		}
		const usual = 20_000
		b.grew("`client/transport` with `"+name+"`, calls", usual, cost(usual), cost(10*usual), "")
	}
}

func benchHerdtest(b *bench) {
	cost := func(seconds int) float64 {
		test := herdtest.Test{Scenario: steady, Set: []string{fmt.Sprintf("duration=%ds", seconds)},
			Client: func(base http.RoundTripper) *http.Client { return &http.Client{Transport: base} }}
		before := b.ownCPU()
		// Virtual time needs a *testing.T, which a benchmark can get only by running a test.
		if !testing.RunTests(func(string, string) (bool, error) { return true, nil }, []testing.InternalTest{{Name: "Play", F: func(t *testing.T) {
			if _, err := herdtest.Play(t, test); err != nil {
				t.Fatal(err)
			}
		}}}) {
			b.FailNow()
		}
		return b.ownCPU() - before
	}
	b.grew("`herdtest`, seconds at 120 calls/s", 60, cost(60), cost(600), "")
}

func (b *bench) ownCPU() float64 {
	var u syscall.Rusage
	b.must(syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()).Seconds()
}
