package main

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/settings"
)

func TestDurationFlagsReadWhatAScenarioDoes(t *testing.T) {
	cmd, _, _ := rootCommand().Find([]string{"serve"})
	if err := cmd.ParseFlags([]string{"--stop-after", "2 min"}); err != nil {
		t.Fatal(err)
	}
	if got, err := cmd.Flags().GetDuration("stop-after"); got != 2*time.Minute {
		t.Errorf("got %v, %v", got, err)
	}
	for text, want := range map[string]string{"5": "write 5s or 5ms", "-1s": "at least 0", "400d": "366 days"} {
		if err := cmd.ParseFlags([]string{"--stop-after=" + text}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func FuzzShortcuts(f *testing.F) {
	f.Add("30%", "2s", "50ms", "10s-20s")
	f.Add("0.3", "computed", "{dist: lognormal, p50: 20ms, p99: 200ms}", "none")
	f.Fuzz(func(t *testing.T, rate429, retryAfter, latency, outage string) {
		flags := scenarioFlags{rate429: rate429, retryAfter: retryAfter, latency: latency, outage: outage}
		if s, err := flags.load(nil); err == nil {
			if err := settings.Decode("saved", s.YAML(), s); err != nil {
				t.Errorf("the saved scenario cannot be read: %v", err)
			}
		}
	})
}

func FuzzAdminFault(f *testing.F) {
	f.Add("outage", "mode=reset", "30s")
	f.Add("status", "status=429 share=30% retry_after=2s", "")
	f.Fuzz(func(t *testing.T, kind, keys, lasts string) {
		if fault, err := readFault(append([]string{kind}, strings.Fields(keys)...), lasts); err == nil {
			if err := settings.Decode("sent", settings.Encode(&fault), &fault); err != nil {
				t.Errorf("the server could not read the fault: %v", err)
			}
		}
	})
}

func TestMaxRate(t *testing.T) {
	for text, want := range map[string]float64{"500": 500, "6000/min": 100, "0": 0, "fast": 0} {
		var rules guard.Rules
		flags := flagsOf(new(cobra.Command))
		flags.hostRules(&rules)
		if err := flags.Set("max-rate", text); (err != nil) != (want == 0) || rules.MaxRate != want {
			t.Errorf("%s: %v, %v", text, rules.MaxRate, err)
		}
	}
}
