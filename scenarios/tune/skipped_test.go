package tune_test

import (
	"strings"
	"testing"

	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/tune"
)

func TestASkippedCheckIsNotCalledMet(t *testing.T) {
	s, err := scenarios.Parse("s.yaml", []byte("{duration: 1s, traffic: [{rate: 20/s}], strategies: [none]}"))
	if err != nil {
		t.Fatal(err)
	}
	record, err := tune.Run(t.Context(), []*scenarios.Scenario{s}, tune.Options{
		Expect: []string{"duplicates == 0", "success >= 99%"}, Candidates: 8, Seeds: scenarios.Seeds(1, 4),
	})
	if err != nil {
		t.Fatal(err)
	}
	summary := tune.Summarise(record)
	if strings.Contains(summary.Headline(), "meets") || !strings.Contains(summary.Verdict[0], "Not judged: duplicates == 0") {
		t.Errorf("%s: %q", summary.Headline(), summary.Verdict)
	}
}
