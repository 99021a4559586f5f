package audit

import (
	"context"
	"fmt"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sim"
)

// Forecast is what a simulation says that thousands of the client would do in an
// outage. It is a model of the client, not a measurement.
type Forecast struct {
	Model string        `json:"model"`
	Rows  []ForecastRow `json:"strategies"`
}

// ForecastRow holds the forecastMetrics of the model, or of a strategy to compare it with.
type ForecastRow struct {
	Name    string                  `json:"name"`
	Metrics map[string]report.Value `json:"metrics"`
}

var forecastMetrics = []string{"success", "amplification", "retry_peak", "p95"}

const forecastScenario = `
name: forecast
about: >-
  A model of the client, not a measurement: 5,000 calls at 200/s, with a 20 s
  deadline, meet a provider that can serve 600/s and is down for 8 s, during which
  its Retry-After tells the truth.
duration: 25s
deadline: 20s
traffic: [{rate: 200/s}]
provider:
  latency: 40ms
  network: 10ms
  workers: 24
  queue: 60
  faults: [{kind: outage, from: 4s, to: 12s, retry_after: computed}]
client: {attempts: 4, base: 4s, cap: 8s, timeout: 1s}
strategies: [none, backoff+jitter]
`

// Model returns the inferred policy as a strategy, named after the client.
func (r *Result) Model() client.Strategy { return r.Policy.Strategy("audited-" + r.Client) }

func (r *Result) forecast(ctx context.Context) error {
	s, err := scenarios.Parse("forecast", []byte(forecastScenario))
	if err != nil {
		return err
	}
	s.Strategies = append([]client.Strategy{r.Model()}, s.Strategies...)
	run, err := sim.Run(ctx, s, sim.Options{Seeds: scenarios.Seeds(1, 3), Workers: 1})
	if err != nil {
		return fmt.Errorf("%w: its forecast failed: %w", ErrHarness, err)
	}
	if !run.Valid() {
		return context.Cause(ctx) // nil after a runaway model, which leaves no forecast
	}
	r.Forecast = &Forecast{Model: s.About}
	for _, strategy := range run.Strategies {
		row := ForecastRow{strategy.Name, map[string]report.Value{}}
		for _, name := range forecastMetrics {
			row.Metrics[name] = metric(name).Of(&run.Scenario, strategy)
		}
		r.Forecast.Rows = append(r.Forecast.Rows, row)
	}
	return nil
}

func metric(name string) *report.Metric {
	m, err := report.FindMetric(name)
	if err != nil {
		panic(err)
	}
	return m
}
