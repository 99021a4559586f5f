//go:build bench && linux

package main

import (
	"fmt"
	"path/filepath"
	"slices"
)

// benchDay takes a day with one burst, which lasts a hundredth of a step of its timeline or less.
func benchDay(b *bench) {
	day := []string{"herdlab", "sim", "--seeds", "1", "--set", "duration=24h", "--set", "traffic.0.rate=10/s", "--set", "traffic.1.at=13h"}
	b.measure(append(day, "--out", "old")...)
	b.measure(append(day, "--out", "run", "--set", "client.attempts=3")...)
	for _, s := range b.saved().Strategies {
		if drawn, peak := slices.Max(s.Timeline.Peak), s.Trials[0].Peak; drawn != peak {
			b.Fatalf("%s: the timeline's peak is %d, not %d", s.Name, drawn, peak)
		}
	}
	for _, command := range [][]string{{"report", "run"}, {"diff", "old", "run"}} {
		u := b.best(3, slices.Concat([]string{"herdlab"}, command, []string{"--format", "html"})...)
		page := float64(len(u.stdout)) / 1e6
		b.target(u.wall <= 1 && page <= 3, fmt.Sprintf("`%s` of 24 simulated hours, as HTML", command[0]), fmt.Sprintf("5 strategies, peaks kept; %.0f MB of memory", u.mb),
			fmt.Sprintf("%s s, %s MB page", rounded(u.wall), rounded(page)), "≤ 1 s, 3 MB")
	}
}

func benchSearch(b *bench) {
	u := b.measure(saving("tune", "thundering-herd")...)
	b.atMost(30, "`tune thundering-herd`", u.wall, " s", fmt.Sprintf("%.1f s of CPU, %.0f MB", u.cpu, u.mb))

	u = b.measure(saving("sweep", "--vary", "traffic.1.burst=100..2000:100", "--vary", "client.base=100ms..2s:100ms")...)
	b.timeAndMemory(20, 200, "`sweep` of 20 × 20 points", u, fmt.Sprintf("5 strategies, 5 seeds, bursts up to 2,000; %.1f s of CPU", u.cpu))
}

// benchClients judges real clients, from outside and from within a Go test.
func benchClients(b *bench) {
	u := b.measure(append(saving("audit"), "--", "curl", "--fail", "--retry", "3", "{url}")...)
	b.timeAndMemory(45, 100, "`audit` of curl", u, "`curl --fail --retry 3`")

	examples, err := filepath.Abs("../../docs/examples")
	b.must(err)
	u = b.measure("go", "test", "-C", examples, "-run", "^$", "-bench", "TenMinutes", "-benchtime", "1x", "./herdtest")
	b.atLeast(200, "`herdtest` against real time", b.number(`([\d.]+) ×real-time`, u.stdout), "×", "10 minutes at 200 calls/s through go-retryablehttp")
}
