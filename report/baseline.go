package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/results"
)

const (
	baselineFormat = 1
	baselineKey    = `"baseline_format"`
	// baselineDigits is enough for any change that matters, and too few to show
	// a platform's rounding.
	baselineDigits = 5
	sketchPoints   = 160
)

// NewBaseline keeps of a run what a comparison needs. It holds no time of day
// and no version, so it changes only when the figures do.
func NewBaseline(run *results.Run) *results.Baseline {
	b := &results.Baseline{
		Format: baselineFormat, Scenario: run.Scenario.Name, Engine: run.Engine,
		Seeds: strings.Trim(fmt.Sprint(run.Seeds), "[]"), Invalid: slices.Concat(doubts(run), bypasses(run)), Conditions: worldOf(&run.Scenario),
	}
	end := shownUntil(run)
	for _, s := range run.Strategies {
		kept := results.BaselineStrategy{Name: s.Name, Settings: s.Settings, Metrics: map[string]string{}, PerSeed: map[string]string{}}
		for _, m := range gated() {
			if value := m.Of(&run.Scenario, s); value.State >= Never {
				kept.Metrics[m.Name], kept.PerSeed[m.Name] = m.Format(value), writeValues(m.PerSeed(&run.Scenario, s))
			} else if value.State == NotApplicable {
				kept.PerSeed[m.Name] = value.State.String()
			}
		}
		if l := loadOf(s, end, sketchPoints); l != nil {
			kept.Load = &results.BaselineLoad{
				Step: l.Step, First: writeRates(l.First), Retries: writeRates(l.Retries), Peak: writeRates(l.Peak), Waves: found(s, results.Waves),
			}
		}
		b.Strategies = append(b.Strategies, kept)
	}
	return b
}

// gated returns the metrics that a baseline holds.
func gated() []*Metric { return where(Metrics, func(m *Metric) bool { return m.matters != margin{} }) }

func worldOf(s *results.Scenario) map[string]string {
	world := map[string]string{"duration": settings.FormatDuration(s.Duration), "deadline": settings.FormatDuration(s.Deadline)}
	maps.Copy(world, s.Conditions)
	return world
}

func writeValues(values []Value) string {
	words := make([]string, len(values))
	for i, v := range values {
		if words[i] = v.State.String(); v.Known() {
			words[i] = render.Exact(render.Round(v.Number, baselineDigits))
		}
	}
	if len(slices.Compact(slices.Clone(words))) == 1 {
		return words[0]
	}
	return strings.Join(words, " ")
}

func writeRates(rates []float64) string {
	if len(rates) > 0 && slices.Max(rates) == 0 {
		return "0"
	}
	words := make([]string, len(rates))
	for i, rate := range rates {
		words[i] = render.Exact(rate)
	}
	return strings.Join(words, " ")
}

func readValues(text string) ([]Value, error) {
	var values []Value
	for word := range strings.FieldsSeq(text) {
		switch x, err := strconv.ParseFloat(word, 64); {
		case word == Never.String():
			values = append(values, never)
		case word == NotApplicable.String():
			values = append(values, notApplicable)
		case err == nil && x >= 0 && x < math.MaxInt64:
			values = append(values, known(x))
		default:
			return nil, fmt.Errorf("%.20q is not a figure", word)
		}
	}
	return values, nil
}

// perSeed returns a metric's value on each of n seeds, or nil if it was not seen.
func perSeed(s *results.BaselineStrategy, m *Metric, n int) ([]Value, error) {
	text, seen := s.PerSeed[m.Name]
	if !seen {
		return nil, nil
	}
	values, err := readValues(text)
	if len(values) == 1 {
		values = slices.Repeat(values, n)
	}
	if err == nil && len(values) != n {
		err = fmt.Errorf("it has %s for %s", render.Plural(len(values), "value"), render.Plural(n, "seed"))
	}
	if err != nil {
		return nil, fmt.Errorf("%s of %q: %w", m.Name, s.Name, err)
	}
	return values, nil
}

// ReadBaseline opens a baseline file, or a saved run to serve as one.
func ReadBaseline(path string) (*results.Baseline, error) {
	b, _, err := readEither(path)
	return b, err
}

// readEither also returns the run, if that is what path holds.
func readEither(path string) (*results.Baseline, *results.Run, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("no baseline or saved run at %s: make a baseline with --save-baseline", path)
	}
	if err == nil && info.Mode().IsRegular() && info.Size() <= results.MaxFileSize {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", path, err)
		}
		if data = settings.UTF8(data); isBaseline(data) {
			b, err := decodeBaseline(data)
			if err != nil {
				return nil, nil, fmt.Errorf("%s: %w", path, err)
			}
			return b, nil, nil
		}
	}
	run, err := results.Read(path)
	if err != nil {
		return nil, nil, err
	}
	return NewBaseline(run), run, nil
}

func decodeBaseline(data []byte) (*results.Baseline, error) {
	b := &results.Baseline{}
	err := json.Unmarshal(data, b)
	if b.Format > baselineFormat {
		return nil, fmt.Errorf("a baseline of format %d, from a newer herdlab; this one reads up to format %d", b.Format, baselineFormat)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d: %w", 1+bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte("\n")), err)
	}
	if err == nil {
		err = checkWhole(b)
	}
	if err != nil {
		return nil, fmt.Errorf("the baseline is damaged (%w): save it again with --save-baseline", err)
	}
	return b, nil
}

func checkWhole(b *results.Baseline) error {
	seeds := len(strings.Fields(b.Seeds))
	if seeds == 0 || len(b.Strategies) == 0 {
		return errors.New("it has no seeds or no strategies")
	}
	for i := range b.Strategies {
		s := &b.Strategies[i]
		if s.Name == "" || len(s.PerSeed) == 0 {
			return fmt.Errorf("strategy %d has no name or no figures", i+1)
		}
		for _, m := range gated() {
			values, err := perSeed(s, m, seeds)
			if err != nil {
				return err
			}
			// Only the values per seed are compared, so an edited headline would be ignored.
			shown, stated := s.Metrics[m.Name]
			headline, mean := readShown(m, shown), meanOf(values)
			if stated && (headline.State != mean.State || m.quantile == 0 && math.Abs(headline.Number-mean.Number) > 0.06*mean.Number+0.006) {
				return fmt.Errorf("%s of %q is %s, but its values per seed give %s", m.Name, s.Name, shown, m.Format(mean))
			}
		}
	}
	return nil
}

// readShown reads what Metric.Format wrote.
func readShown(m *Metric, text string) Value {
	if text == Never.String() {
		return never
	}
	x, err := m.Unit.parse(symbols.Replace(strings.ReplaceAll(text, ",", "")))
	if err != nil {
		return Value{}
	}
	return known(x)
}

// CheckBaseline makes sure that a run can be compared with a baseline. If not,
// the error names what differs. The run needs no figures yet: only its scenario,
// engine and seeds.
func CheckBaseline(b *results.Baseline, run *results.Run) error {
	return checkAlike(b, NewBaseline(run))
}

func checkAlike(before, after *results.Baseline) error {
	if len(before.Invalid) > 0 {
		return fmt.Errorf("the baseline comes from a run that was not valid: %s", before.Invalid[0])
	}
	differences := changedSettings(before.Conditions, after.Conditions)
	if before.Engine != after.Engine {
		differences = slices.Insert(differences, 0, fmt.Sprintf("engine: %s → %s", before.Engine, after.Engine))
	}
	if len(differences) == 0 {
		return checkSeeds(before, after)
	}
	const shown = 8
	if len(differences) > shown {
		differences = append(differences[:shown], fmt.Sprintf("and %d more", len(differences)-shown))
	}
	return fmt.Errorf("the baseline was made under other conditions, and only strategies may differ (%s); if that is intended, save it again with --save-baseline",
		render.Plain(strings.Join(differences, "; ")))
}

// changedSettings lists the paths whose values differ, as "path: old → new".
func changedSettings(before, after map[string]string) []string {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(paths)
	var changes []string
	for _, path := range slices.Compact(paths) {
		if was, is := setting(before, path), setting(after, path); was != is {
			changes = append(changes, fmt.Sprintf("%s: %s → %s", path, was, is))
		}
	}
	return changes
}

// setting reads a flattened path, where {} is a part that has only defaults.
func setting(all map[string]string, path string) string {
	if value := all[path]; value != "{}" && value != "" {
		return value
	}
	if holds(all, path) {
		return "present"
	}
	// A key that a layer leaves out has its default, but a layer that is left out is absent.
	if steps := strings.Split(path, "."); len(steps) > 3 && steps[0] == "layers" && holds(all, strings.Join(steps[:3], ".")) {
		return "default"
	}
	return "not set"
}

func holds(all map[string]string, path string) bool {
	for other := range all {
		if other == path || strings.HasPrefix(other, path+".") {
			return true
		}
	}
	return false
}

// CheckSaveBaseline reports whether SaveBaseline would refuse the path. It
// replaces an earlier baseline, even a damaged one, and no other file.
func CheckSaveBaseline(path string) error {
	if err := CheckFiles(filepath.Dir(path), true, filepath.Base(path)); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && (info.Size() > 0 || !info.Mode().IsRegular()) {
		var data []byte
		if info.Mode().IsRegular() && info.Size() <= results.MaxFileSize {
			data, _ = os.ReadFile(path) // a file that cannot be read is not replaced
		}
		if !isBaseline(data) {
			return fmt.Errorf("%s is not a baseline, so it will not be replaced: give another name", path)
		}
	}
	return nil
}

// isBaseline tells a baseline from a run, which may hold one but alone has trials.
func isBaseline(data []byte) bool {
	return bytes.Contains(data, []byte(baselineKey)) && !bytes.Contains(data, []byte(`"trials":`))
}

// SaveBaseline writes a valid run's baseline to a file, whole or not at all.
func SaveBaseline(path string, run *results.Run) error {
	if !run.Valid() {
		return errors.New("a run that is not valid cannot be a baseline")
	}
	if lines := bypasses(run); len(lines) > 0 {
		return errors.New(lines[0])
	}
	if err := CheckSaveBaseline(path); err != nil {
		return err
	}
	var data bytes.Buffer
	if err := render.WriteJSON(&data, NewBaseline(run)); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return results.WriteFile(path, data.Bytes())
}
