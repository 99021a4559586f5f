package lab

import (
	"cmp"
	"fmt"
	"html/template"
	"strings"

	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// proseFuncs provides the template functions from which a lesson's prose gets every figure:
//
//	{{slider "burst"}}                   the scenario's value of a slider
//	{{setting "provider.workers"}}       any setting that is not at its default
//	{{deadline}} and {{timeout}}
//	{{figure "naive" "success"}}         a strategy's metric, once there is a run
//	{{during "naive" "peak" "2s" "4s"}}  the same, for a part of the run
type proseFuncs struct {
	scenario *scenarios.Scenario
	run      *results.Run
}

// fill executes each paragraph as a template.
func (f proseFuncs) fill(paragraphs []string) ([]template.HTML, error) {
	functions := template.FuncMap{
		"slider":   f.slider,
		"setting":  f.setting,
		"deadline": func() string { return render.Duration(f.scenario.Deadline) },
		"timeout":  func() string { return render.Duration(f.scenario.Client.Timeout) },
	}
	if f.run != nil {
		functions["figure"], functions["during"] = f.figure, f.during
	}
	var filled []template.HTML
	for _, paragraph := range paragraphs {
		var text strings.Builder
		t, err := template.New("paragraph").Funcs(functions).Parse(paragraph)
		if err == nil {
			err = t.Execute(&text, nil)
		}
		if err != nil {
			return nil, err
		}
		filled = append(filled, template.HTML(text.String()))
	}
	return filled, nil
}

func (f proseFuncs) slider(name string) (string, error) {
	for _, s := range sliders {
		if value, applies := s.read(f.scenario); applies && s.name == name {
			return s.text(value), nil
		}
	}
	return "", fmt.Errorf("the scenario has no slider %q", name)
}

func (f proseFuncs) setting(path string) (string, error) {
	value, ok := settings.Flatten(f.scenario)[path]
	if !ok {
		return "", fmt.Errorf("the scenario does not set %s", path)
	}
	return value, nil
}

func (f proseFuncs) figure(strategy, name string) (template.HTML, error) {
	return f.measure(strategy, name, func(m *metric.Metric, s *results.Strategy) metric.Value { return m.Of(&f.run.Scenario, s) })
}

func (f proseFuncs) during(strategy, name, from, to string) (template.HTML, error) {
	start, startErr := settings.ParseDuration(from)
	end, endErr := settings.ParseDuration(to)
	if err := cmp.Or(startErr, endErr); err != nil {
		return "", err
	}
	return f.measure(strategy, name, func(m *metric.Metric, s *results.Strategy) metric.Value { return m.Within(s, start, end) })
}

func (f proseFuncs) measure(strategy, name string, of func(*metric.Metric, *results.Strategy) metric.Value) (template.HTML, error) {
	m, err := metric.Find(name)
	if err != nil {
		return "", err
	}
	s := f.run.Strategy(strategy)
	if s == nil {
		return "", fmt.Errorf("the run has no strategy %q", strategy)
	}
	value := of(m, s)
	if !value.Known() {
		return "", fmt.Errorf("the %s of %s is %s", name, strategy, value.State)
	}
	return template.HTML(`<b class="figure">` + render.EscapeHTML(m.Format(value)) + `</b>`), nil
}
