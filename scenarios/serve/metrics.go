package serve

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/internal/admin"
)

// metrics counts attempts for Prometheus. No label holds a client's text, so
// the number of series is bounded.
type metrics struct {
	registry *prometheus.Registry
	attempts *prometheus.CounterVec
	counters map[series]prometheus.Counter
	duration prometheus.Histogram
}

type series struct {
	route   *route
	outcome string
	status  int
}

func newMetrics(rs *routes) *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		counters: map[series]prometheus.Counter{},
		attempts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "herdlab_attempts_total", Help: "Attempts that have ended, by route, outcome and the status sent (0 for none).",
		}, []string{"route", "outcome", "status"}),
		duration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "herdlab_attempt_duration_seconds", Help: "Time from an attempt's arrival to its response, or until its client left.",
			Buckets: []float64{.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60},
		}),
	}
	m.registry.MustRegister(m.attempts, m.duration, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// A counter that first appears with a value has no rate, which would hide the first 429s.
	m.counter(series{rs.other, "throttled", 429})
	for _, same := range rs.byEndpoint {
		m.counter(series{same[0], "throttled", 429})
	}
	return m
}

func (m *metrics) counter(s series) prometheus.Counter {
	c := m.counters[s]
	if c == nil {
		c = m.attempts.WithLabelValues(s.route.label, s.outcome, strconv.Itoa(s.status))
		m.counters[s] = c
	}
	return c
}

func (m *metrics) count(a *attempt, outcome string) {
	m.counter(series{a.route, outcome, a.answer.Status}).Inc()
	m.duration.Observe((a.ended - a.arrived).Seconds())
}

// watch adds the figures that are read at each scrape.
func (m *metrics) watch(s *server.Server, control *admin.Control) {
	gauge := func(name, help string, value func() int) {
		m.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) }))
	}
	gauge("herdlab_attempts_pending", "Attempts that the provider holds.", func() int { return s.Counts().Pending })
	gauge("herdlab_attempts_queued", "Attempts that wait for a worker.", func() int { return s.Counts().Queued })
	gauge("herdlab_workers_busy", "Attempts in service.", func() int { return s.Counts().Serving })
	gauge("herdlab_faults_active", "Faults that are on.", func() int { return len(control.FaultsOn()) })
	m.registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: "herdlab_stray_requests_total", Help: "Requests that were not attempts: no such route, or a body too large or cut short.",
	}, func() float64 { return float64(s.Counts().Strays) }))
}
