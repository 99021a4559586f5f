package rehearse

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/report"
)

// Breach is a condition that stops a run once it has held for long enough.
type Breach struct {
	text      string
	condition *report.Expectation
	lasts     time.Duration
}

// gauges are the metrics that one second has. Each returns false if it had no data.
var gauges = map[*report.Metric]func(*Second) (float64, bool){
	report.Success:        (*Second).Success,
	report.DegradedShare:  func(s *Second) (float64, bool) { return share(s.degraded, s.decided) },
	report.Amplification:  func(s *Second) (float64, bool) { return share(s.Attempts, s.Calls) },
	report.ThrottledShare: func(s *Second) (float64, bool) { return share(s.Throttled, s.Attempts) },
	report.P50:            percentile(0.5),
	report.P95:            percentile(0.95),
	report.P99:            percentile(0.99),
}

func share(part, whole int64) (float64, bool) { return float64(part) / float64(whole), whole > 0 }

func percentile(q float64) func(*Second) (float64, bool) {
	return func(s *Second) (float64, bool) { return s.latency.Quantile(q).Seconds(), s.latency.Count() > 0 }
}

var breachSpan = regexp.MustCompile(`(?is)^(.*?)\s+for\s+(.*)$`)

// ParseBreach reads a condition such as "success < 50% for 10s". Without a
// length of time it must hold for 5 s.
func ParseBreach(text string) (*Breach, error) {
	b := &Breach{lasts: 5 * time.Second}
	condition := strings.TrimSpace(text)
	var err error
	if part := breachSpan.FindStringSubmatch(condition); part != nil {
		condition = part[1]
		if b.lasts, err = settings.ParseDuration(part[2]); err != nil {
			return nil, err
		}
	}
	if b.condition, err = report.ParseExpectation(condition); err != nil {
		return nil, err
	}
	switch c := b.condition; {
	case gauges[c.Metric] == nil:
		var names []string
		for _, m := range report.Metrics {
			if gauges[m] != nil {
				names = append(names, m.Name)
			}
		}
		return nil, fmt.Errorf("%s is not known second by second; choose from %s", c.Metric.Name, strings.Join(names, ", "))
	case c.Strategy != "" || c.Other != "" || c.From+c.To+c.Every != 0 || !strings.ContainsAny(c.Operator, "<>"):
		return nil, errors.New(`write a metric, < or >, a value and how long it must last, such as "success < 50% for 5s"`)
	case (c.Operator[0] == '>') == c.Metric.HigherIsBetter:
		return nil, fmt.Errorf(`%q describes a healthy run; write what is to stop one, such as "success < 50%%" or "p95 > 2s"`, condition)
	case b.lasts < time.Second:
		return nil, errors.New("a breach must last for at least 1s")
	}
	b.text = condition + " for " + settings.FormatDuration(b.lasts)
	return b, nil
}

func (b *Breach) String() string { return b.text }

// extend returns how long the breach has held after one more second. A second
// with no data neither adds to a breach nor ends it.
func (b *Breach) extend(held time.Duration, s *Second) time.Duration {
	value, known := gauges[b.condition.Metric](s)
	bound, operator := b.condition.Amount, b.condition.Operator
	switch {
	case !known:
		return held
	case value < bound && operator[0] == '<', value > bound && operator[0] == '>', value == bound && len(operator) == 2:
		return held + time.Second
	}
	return 0
}
