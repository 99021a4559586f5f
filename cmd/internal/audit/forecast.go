package audit

import (
	"context"
	"fmt"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sim"
)

// forecast is what a simulation says that thousands of the client would do in an
// outage. It is a model of the client, not a measurement.
type forecast struct {
	Model string        `json:"model"`
	Rows  []forecastRow `json:"strategies"`
}

// forecastRow holds the forecastMetrics of the model, or of a strategy to compare it with.
type forecastRow struct {
	Name    string                  `json:"name"`
	Metrics map[string]metric.Value `json:"metrics"`
}

var forecastMetrics = []*metric.Metric{metric.Success, metric.Amplification, metric.RetryPeak, metric.P95}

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
	r.Forecast = &forecast{Model: s.About}
	for _, strategy := range run.Strategies {
		row := forecastRow{strategy.Name, map[string]metric.Value{}}
		for _, m := range forecastMetrics {
			row.Metrics[m.Name] = m.Of(&run.Scenario, strategy)
		}
		r.Forecast.Rows = append(r.Forecast.Rows, row)
	}
	return nil
}
