package sweep_test

import (
	"strings"
	"testing"

	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sweep"
)

func TestASkippedCheckIsNeitherMetNorMissed(t *testing.T) {
	s, err := scenarios.Parse("s.yaml", []byte("{duration: 1s, traffic: [{rate: 20/s}], strategies: [none]}"))
	if err != nil {
		t.Fatal(err)
	}
	record, err := sweep.Run(t.Context(), s, sweep.Options{
		Axes: []sweep.Axis{{Path: "traffic.0.writes", Values: []string{"0%", "50%"}}}, Expect: []string{"duplicates == 0"},
	})
	if err != nil {
		t.Fatal(err)
	}
	summary := sweep.Summarise(record)
	if points := summary.Strategies[0].Points; points[0].Meets != nil || points[1].Meets == nil || !*points[1].Meets {
		t.Errorf("with no writes %v, and with some %v", points[0].Meets, points[1].Meets)
	}
	if len(summary.Notes) != 1 || !strings.Contains(summary.Notes[0], "duplicates == 0") || !strings.Contains(summary.Verdict[0], "1 of 2 values that could be judged") {
		t.Errorf("notes %q, verdict %q", summary.Notes, summary.Verdict)
	}
}
