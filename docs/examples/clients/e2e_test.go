//go:build e2e

package main

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/herdlab/herdlab/cmd/internal/audit"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/report"
)

func text(r *audit.Result) string {
	var b strings.Builder
	_ = r.Write(&b, render.Terminal, report.Options{Width: 160}) // a Builder cannot fail
	return b.String()
}

// near allows a tenth, and for a wait of 0 the time to connect again.
func near(got, want float64) bool { return math.Abs(got-want) <= max(want/10, 0.05) }

func soundCommand(t *testing.T) []string {
	command, err := build(t.TempDir(), []string{"./sound", "{method}", "{url}"})
	if err != nil {
		t.Fatal(err)
	}
	return command
}

// The expected behaviour was measured apart from herdlab, with a scripted server.
func TestE2ERealClients(t *testing.T) {
	t.Parallel()
	sound := soundCommand(t)
	all, err := auditAll(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]struct {
		attempts      int // 0 for no limit
		waits         []float64
		fails, passes string
		odd           string
	}{
		"curl": {4, []float64{1, 2, 4}, "retry-after-odd", "backoff retry-after-seconds retry-after-date idempotent-writes", "asleep after 30 s, on a past date"},
		"wget": {4, []float64{1, 2, 3}, "retry-after-seconds retry-after-date idempotent-writes", "backoff", ""},
		"requests": {
			4, []float64{0, 1, 2}, "retry-after-odd reports-failure", "retry-after-seconds retry-after-date idempotent-writes",
			`no retry, on "-5", "2.5" and "soon"`,
		},
		"tenacity": {0, nil, "bounded-attempts backoff retry-after-seconds retry-after-date idempotent-writes permanent-errors", "", ""},
		"axios-retry": {
			4, []float64{0, 0, 0}, "backoff retry-after-odd idempotent-writes", "retry-after-seconds retry-after-date",
			`at once, on "9999999999"`,
		},
		"go-retryablehttp": {
			5, []float64{1, 2, 4, 8}, "retry-after-spread retry-after-odd idempotent-writes", "backoff retry-after-seconds retry-after-date",
			`at once, on "9999999999"`,
		},
		"failsafe-go": {3, []float64{0, 0}, "backoff retry-after-date idempotent-writes", "retry-after-seconds", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := all[name]
			if p := r.Policy; p.AtLeast != (want.attempts == 0) || !p.AtLeast && (p.Attempts != want.attempts || !slices.EqualFunc(p.Waits, want.waits, near)) {
				t.Errorf("want %d attempts, waiting %v", want.attempts, want.waits)
			}
			passes := want.passes + " transient-errors trailing-wait nested-retries"
			if want.attempts == 0 {
				passes = "transient-errors nested-retries"
			} else {
				passes += " bounded-attempts permanent-errors"
			}
			for verdict, ids := range map[audit.Verdict]string{audit.Fail: want.fails + " jitter timeout", audit.Pass: passes} {
				for id := range strings.FieldsSeq(ids) {
					if r.Check(id).Verdict != verdict {
						t.Errorf("want %s to %s", id, verdict)
					}
				}
			}
			if !strings.Contains(r.Check("retry-after-odd").Evidence, want.odd) {
				t.Errorf("want retry-after-odd to say %q", want.odd)
			}
			if name == "curl" && !slices.Contains(r.Policy.Stops, "reset") {
				t.Error("want no retry of a reset")
			}
			if t.Failed() {
				t.Log(text(r))
			}
		})
	}
	if printed, err := table(all); err != nil {
		t.Error(err)
	} else {
		t.Log("\n" + printed)
	}

	for _, name := range []string{"curl", "go-retryablehttp"} {
		t.Run("the model of "+name, func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(t.TempDir(), "model.yaml")
			if err := os.WriteFile(file, all[name].Model().YAML(), 0o600); err != nil {
				t.Fatal(err)
			}
			options := audit.DefaultOptions()
			options.Only = []string{"backoff"}
			r, err := audit.Run(t.Context(), append([]string{"env", "STRATEGY=" + file}, sound...), options)
			if err != nil {
				t.Fatal(err)
			}
			if want := all[name].Policy; r.Policy.Attempts != want.Attempts || !slices.EqualFunc(r.Policy.Waits, want.Waits, near) {
				t.Errorf("want %v, got\n%s", want.Describe(), text(r))
			}
		})
	}
}

func TestE2EASoundClientPasses(t *testing.T) {
	t.Parallel()
	command := soundCommand(t)
	r, err := audit.Run(t.Context(), command, audit.DefaultOptions())
	if err != nil {
		t.Fatal(err)
	}
	if r.Failed() {
		t.Fatal(text(r))
	}
	if err := settle(t.Context(), r, command); err != nil {
		t.Fatal(err)
	}
	if r.Failed() || r.Policy.Attempts != 4 || r.Check("jitter").Verdict != audit.Pass {
		t.Error(text(r))
	}
}
