package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/scenarios"
)

// scenarioFlags change a scenario from the command line.
type scenarioFlags struct {
	sets                                 []string
	rate429, retryAfter, latency, outage string
}

func (f *scenarioFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.sets, "set", nil, "change one setting, as `path=value`: client.attempts=3, provider.limits.0.rate=100/s (repeatable)")
	flags.StringVar(&f.rate429, "rate-429", "", "answer this `share` of attempts with 429, such as 30%")
	flags.StringVar(&f.retryAfter, "retry-after", "", "the Retry-After on 429s: a `duration`, computed or none")
	flags.StringVar(&f.latency, "latency", "", "the provider's latency: a `duration` such as 50ms, or a distribution")
	flags.StringVar(&f.outage, "outage", "", "put the provider's outage at `from-to`, such as 10s-20s; none removes it")
	cmd.ValidArgsFunction = func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return scenarios.Builtins(), cobra.ShellCompDirectiveDefault
	}
}

// load reads the scenario named by the first of args, or else the default one.
func (f *scenarioFlags) load(args []string) (*scenarios.Scenario, error) {
	name := scenarios.Default
	if len(args) > 0 {
		name = args[0]
	}
	s, err := scenarios.Load(name, f.sets...)
	if err != nil {
		return nil, err
	}
	p := &s.Provider
	for _, shortcut := range []struct {
		flag, value string
		apply       func(string) error
	}{
		{"--latency", f.latency, func(v string) error { return settings.Value(v, &p.Latency) }},
		{"--retry-after", f.retryAfter, func(v string) error { return settings.Value(v, &p.RetryAfter) }},
		{"--rate-429", f.rate429, func(v string) error { return set429(p, v) }},
		{"--outage", f.outage, func(v string) error { return setOutage(p, v) }},
	} {
		if shortcut.value == "" {
			continue
		}
		if err := shortcut.apply(shortcut.value); err != nil {
			return nil, fmt.Errorf("%s: %w", shortcut.flag, err)
		}
	}
	return s, s.Check()
}

// set429 replaces the provider's injected 429s.
func set429(p *fakeprovider.Config, value string) error {
	share, err := settings.ParseShare(value)
	if err != nil {
		return err
	}
	var fault fakeprovider.Fault
	fault.SetDefaults()
	fault.Kind, fault.Status, fault.Share = fakeprovider.Status, 429, &share
	p.Faults = append(slices.DeleteFunc(p.Faults, func(f fakeprovider.Fault) bool { return f.Kind == fault.Kind && f.Status == 429 }), fault)
	return settings.Check(&fault)
}

var spanDash = regexp.MustCompile(`\s*(-|–|\.\.)\s*`)

// setOutage replaces the provider's outages with one like the first, at another time.
func setOutage(p *fakeprovider.Config, value string) error {
	isOutage := func(f fakeprovider.Fault) bool { return f.Kind == fakeprovider.Outage }
	var fault fakeprovider.Fault
	fault.SetDefaults()
	if i := slices.IndexFunc(p.Faults, isOutage); i >= 0 {
		fault = p.Faults[i]
	}
	p.Faults = slices.DeleteFunc(p.Faults, isOutage)
	if strings.EqualFold(value, "none") {
		return nil
	}
	ends := spanDash.Split(value, -1)
	if len(ends) != 2 {
		return fmt.Errorf("%q is not a span of time, such as 10s-20s", value)
	}
	from, err := settings.ParseDuration(ends[0])
	if err != nil {
		return err
	}
	to, err := settings.ParseDuration(ends[1])
	if err != nil {
		return err
	}
	fault.Kind, fault.From, fault.To = fakeprovider.Outage, from, &to
	p.Faults = append(p.Faults, fault)
	return settings.Check(&fault)
}
