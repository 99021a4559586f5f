//go:build e2e

package imitations

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/herdlab/herdlab/client"
)

// python has urllib3, openai and stripe. .ci/install puts it on PATH.
const python = "python-with-sdks"

// comparePython plays sessions through a library of the given version, by testdata/play.py.
func comparePython(t *testing.T, s client.Strategy, version string, sessions []session) {
	type scriptedCall struct {
		Method string   `json:"method"`
		Keyed  bool     `json:"keyed"`
		Steps  []string `json:"steps"`
	}
	script := make([][]scriptedCall, len(sessions))
	for i, calls := range sessions {
		for _, h := range calls {
			call := scriptedCall{Method: h.method, Keyed: h.keyed}
			for _, s := range h.steps {
				switch {
				case s.refused:
					call.Steps = append(call.Steps, "refused")
				case s.reset:
					call.Steps = append(call.Steps, "reset")
				default:
					call.Steps = append(call.Steps, string(s.response(epoch)))
				}
			}
			script[i] = append(script[i], call)
		}
	}
	input, err := json.Marshal(map[string]any{"library": s.Name, "now": epoch.Unix(), "sessions": script})
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), python, "testdata/play.py")
	cmd.Env = []string{} // no proxy, and no real key
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v; .ci/install installs %s", err, python)
	}
	var result struct {
		Version string
		Limits  limits
		Waits   [][]waits
	}
	if err := json.Unmarshal(output, &result); err != nil {
		t.Fatal(err)
	}
	if result.Version != version {
		t.Fatalf("%s is version %s, and this test is written for %s", s.Name, result.Version, version)
	}
	if got := limitsOf(s); got != result.Limits {
		t.Errorf("limits %+v, and %+v in the library", got, result.Limits)
	}
	compare(t, s, sessions, result.Waits)
}

func TestE2EUrllib3(t *testing.T) { compareUrllib3(t, 20) }

func compareUrllib3(t *testing.T, n int) {
	comparePython(t, imitation(t, "urllib3"), "2.8.0", randomSessions(n, everyMethod))
}

func TestE2EOpenAI(t *testing.T) { compareOpenAI(t, 20) }

// The imitation is of a later version than conda-forge's. Until 2.52.0 the library used
// its own wait for a Retry-After of over a minute.
func compareOpenAI(t *testing.T, n int) {
	s := imitation(t, "openai")
	retry := retryOf(s)
	retry.MaxRetryAfter = time.Minute
	retry.RetryAfter.TooLong = "ignore"
	comparePython(t, s, "2.29.0", randomSessions(n, everyMethod))
}

func TestE2EStripe(t *testing.T) { compareStripe(t, 20) }

// The imitation is of a later version than conda-forge's, which still waits for a
// Retry-After of up to 60 whole seconds.
func compareStripe(t *testing.T, n int) {
	s := imitation(t, "stripe")
	retry := retryOf(s)
	retry.MaxRetryAfter = time.Minute
	retry.RetryAfter = client.RetryAfter{Mode: "at-least", Forms: []string{"seconds"}, TooLong: "ignore"}
	comparePython(t, s, "14.4.1", randomSessions(n, []string{http.MethodGet, http.MethodPost, http.MethodDelete}))
}
