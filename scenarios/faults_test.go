package scenarios

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/herdlab/herdlab/results"
)

func withFault(t *testing.T, fault string, overrides ...string) *Scenario {
	t.Helper()
	s, err := Parse("s.yaml", []byte("duration: 60s\ntraffic: [{rate: 1/s}]\nprovider: {faults: ["+fault+"]}"), overrides...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestShortcutsKeepOnlyHowTheOldFaultAnswered(t *testing.T) {
	const old = "name: old, from: 45s, to: 55s, every: 2s, for: 1s, share: 10%, only: writes, after: 3, first: 9, retry_after: 7s"
	s := withFault(t, "{kind: status, status: 429, per: call, "+old+"}, {kind: outage, status: 502, "+old+"}")
	if err := s.SetRate429(1); err != nil {
		t.Fatal(err)
	}
	if err := s.SetOutage(time.Second, 9*time.Second); err != nil {
		t.Fatal(err)
	}
	want := withFault(t, "{kind: status, status: 429, share: 100%, retry_after: 7s}, {kind: outage, status: 502, from: 1s, to: 9s, retry_after: 7s}")
	if !reflect.DeepEqual(s.Provider.Faults, want.Provider.Faults) {
		t.Errorf("got\n%s\nwant\n%s", s.YAML(), want.YAML())
	}
}

func TestARunSaysWhichStrategiesIgnoreAnOverride(t *testing.T) {
	const strategies = "strategies=[backoff, envoy, {name: mine, layers: [{timeout: 1s}]}]"
	for override, want := range map[string][]string{
		"client.attempts=10": {
			"envoy ignores client.attempts: imitations keep their library's defaults.",
			"mine ignores client.attempts: it has layers of its own.",
		},
		"client.instances=10": nil,
		"deadline=5s":         nil,
	} {
		if got := withFault(t, "", strategies, override).NewRun(results.Sim, nil).Notes; !slices.Equal(got, want) {
			t.Errorf("%s: the notes are %q, want %q", override, got, want)
		}
	}
}
