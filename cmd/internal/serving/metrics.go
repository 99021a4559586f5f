package serving

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/herdlab/herdlab/internal/service"
)

// metrics counts attempts for Prometheus. No label holds a client's text, so the
// number of series is bounded.
type metrics struct {
	registry *prometheus.Registry
	attempts *prometheus.CounterVec
	duration prometheus.Histogram
}

func newMetrics(p *Provider) *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		attempts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "herdlab_attempts_total",
			Help: "Attempts that have ended, by route, outcome and the status sent (0 for none).",
		}, []string{"route", "outcome", "status"}),
		duration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    "herdlab_attempt_duration_seconds",
			Help:    "Time from an attempt's arrival to its response, or until its client left.",
			Buckets: []float64{.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60},
		}),
	}
	strays := prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: "herdlab_stray_requests_total",
		Help: "Requests that were not attempts: no such route, or a body too large or cut short.",
	}, func() float64 { return float64(p.Server.Counts().Strays) })
	m.registry.MustRegister(m.attempts, m.duration, strays,
		gauge("herdlab_attempts_pending", "Attempts that the provider holds.", func() int { return p.Server.Counts().Pending }),
		gauge("herdlab_attempts_queued", "Attempts that wait for a worker.", func() int { return p.Server.Counts().Queued }),
		gauge("herdlab_workers_busy", "Attempts in service.", func() int { return p.Server.Counts().Serving }),
		gauge("herdlab_faults_active", "Faults that are on.", func() int { return faultsOn(p.Control) }),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	// A counter that first appears with a value has no rate, which would hide the first 429s.
	m.attempts.WithLabelValues(p.routeLabel(nil), "throttled", "429")
	for _, route := range p.Routes {
		m.attempts.WithLabelValues(route.Label, "throttled", "429")
	}
	return m
}

func gauge(name, help string, value func() int) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
}

func faultsOn(control *service.Control) (n int) {
	for _, f := range control.Status().Faults {
		if f.State == service.On {
			n++
		}
	}
	return n
}

func (m *metrics) count(e *entry) {
	m.attempts.WithLabelValues(e.route, e.outcome, strconv.Itoa(e.answer.Status)).Inc()
	m.duration.Observe(e.took.Seconds())
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
