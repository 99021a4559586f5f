package report

import (
	"io"
	"time"

	"github.com/herdlab/herdlab/internal/baseline"
	"github.com/herdlab/herdlab/internal/chart"
	"github.com/herdlab/herdlab/internal/expect"
	"github.com/herdlab/herdlab/internal/finding"
	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/schema"
	"github.com/herdlab/herdlab/internal/store"
	"github.com/herdlab/herdlab/results"
)

//go:fix inline
type State = metric.State

//go:fix inline
type Unit = metric.Unit

//go:fix inline
type Difference = metric.Difference

//go:fix inline
type Expectation = expect.Expectation

//go:fix inline
type Status = expect.Status

//go:fix inline
type ChartData = chart.Data

//go:fix inline
const Count = metric.Count

//go:fix inline
const Share = metric.Share

//go:fix inline
const Ratio = metric.Ratio

//go:fix inline
const Rate = metric.Rate

//go:fix inline
const Seconds = metric.Seconds

//go:fix inline
const PageName = store.PageFile

//go:fix inline
const DiffName = store.DiffFile

var (
	Metrics   = metric.All
	ErrExists = store.ErrExists
)

//go:fix inline
func FindMetric(name string) (*metric.Metric, error) { return metric.Find(name) }

//go:fix inline
func ParseExpectation(text string) (*expect.Expectation, error) { return expect.Parse(text) }

//go:fix inline
func CheckExpectation(text string, strategies []string, duration time.Duration) error {
	return expect.Check(text, strategies, duration)
}

//go:fix inline
func Evaluate(run *results.Run) []expect.Result { return expect.Evaluate(run) }

//go:fix inline
func NewBaseline(run *results.Run) *schema.Baseline { return baseline.New(run) }

//go:fix inline
func ReadBaseline(path string) (*schema.Baseline, error) { return baseline.Read(path) }

//go:fix inline
func CheckBaseline(b *schema.Baseline, run *results.Run) error { return baseline.Check(b, run) }

//go:fix inline
func SaveBaseline(path string, run *results.Run) error { return baseline.Save(path, run) }

//go:fix inline
func CheckSaveBaseline(path string) error { return baseline.CheckSave(path) }

//go:fix inline
func Compare(before, after *schema.Baseline) *baseline.Comparison {
	return baseline.Compare(before, after)
}

//go:fix inline
func Diff(oldPath, newPath string) (*baseline.Comparison, error) {
	return baseline.Diff(oldPath, newPath)
}

//go:fix inline
func UsualFix(kind results.FindingKind) string { return finding.UsualFix(kind) }

//go:fix inline
func Write(w io.Writer, run *results.Run, format Format, options Options) error {
	return Summarise(run).Write(w, format, options)
}

//go:fix inline
func Save(dir string, run *results.Run, replace bool) error { return Summarise(run).Save(dir, replace) }

//go:fix inline
func CheckSave(dir string, replace bool) error { return store.CheckSave(dir, replace, store.Run) }

//go:fix inline
func CheckFiles(dir string, replace bool, names ...string) error {
	return store.CheckFiles(dir, replace, names...)
}

//go:fix inline
func SaveFiles(dir string, replace bool, files map[string][]byte) error {
	return store.SaveFiles(dir, replace, files)
}

// MetricTable is metric.Table for the run that was summarised.
func (s *Summary) MetricTable(metrics []*Metric) *render.Table { return metric.Table(s.run, metrics) }
