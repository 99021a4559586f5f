package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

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
		{"--rate-429", f.rate429, func(v string) error { return set429(s, v) }},
		{"--outage", f.outage, func(v string) error { return setOutage(s, v) }},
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

func set429(s *scenarios.Scenario, value string) error {
	share, err := settings.ParseShare(value)
	if err != nil {
		return err
	}
	return s.SetRate429(share)
}

var spanDash = regexp.MustCompile(`\s*(-|–|\.\.)\s*`)

func setOutage(s *scenarios.Scenario, value string) error {
	if strings.EqualFold(value, "none") {
		return s.SetOutage(0, 0)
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
	return s.SetOutage(from, to)
}
