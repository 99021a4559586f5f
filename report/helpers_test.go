package report_test

import (
	"bytes"
	"context"

	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sim"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func simulate(name string, seeds int, overrides ...string) *results.Run {
	return must(sim.Run(context.Background(), must(scenarios.Builtin(name, overrides...)), sim.Options{Seeds: scenarios.Seeds(1, seeds)}))
}

func written(run *results.Run, format report.Format) string {
	var out bytes.Buffer
	if err := report.Summarise(run).Write(&out, format, report.Options{}); err != nil {
		panic(err)
	}
	return out.String()
}
