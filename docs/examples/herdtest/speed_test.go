package clients

import (
	"testing"
	"time"

	"github.com/herdlab/herdlab/scenarios/herdtest"
)

// BenchmarkTenMinutes plays 120,000 calls, with a 60 s outage, through go-retryablehttp.
func BenchmarkTenMinutes(b *testing.B) {
	test := herdtest.Test{Scenario: "outage.yaml", Client: Retryable,
		Set: []string{"duration=10m", "traffic.0.rate=200/s", "provider.faults.0.to=70s"}}
	// Virtual time needs a *testing.T, which a benchmark can get only by running a test.
	plays := 0
	tests := []testing.InternalTest{{Name: "TenMinutes", F: func(t *testing.T) {
		if _, err := herdtest.Play(t, test); err != nil {
			t.Fatal(err)
		}
		plays++
	}}}
	for b.Loop() {
		if !testing.RunTests(func(string, string) (bool, error) { return true, nil }, tests) {
			b.FailNow()
		}
	}
	b.ReportMetric(float64(plays)*float64(10*time.Minute)/float64(b.Elapsed()), "×real-time")
}
