package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/settings"
)

// flagSet declares flags. One whose value is free text is declared with its secrecy.
type flagSet struct{ *pflag.FlagSet }

// flagsOf returns a command's flags, which its help lists in the order of their declaration.
func flagsOf(cmd *cobra.Command) flagSet {
	cmd.Flags().SortFlags = false
	return flagSet{cmd.Flags()}
}

// text declares a flag that takes one text.
func (s flagSet) text(into *string, name, value string, how secrecy, usage string) {
	s.StringVar(into, name, value, usage)
	s.mark(name, how)
}

// texts declares a flag that may be repeated.
func (s flagSet) texts(into *[]string, name string, how secrecy, usage string) {
	s.StringArrayVar(into, name, nil, usage)
	s.mark(name, how)
}

// value declares a flag that parses its own text.
func (s flagSet) value(into pflag.Value, name string, how secrecy, usage string) {
	s.Var(into, name, usage)
	s.mark(name, how)
}

// mark gives its secrecy to a flag that was just declared by one of pflag's own methods.
func (s flagSet) mark(name string, how secrecy) {
	flag := s.Lookup(name)
	flag.Value = markedValue{bareValue(flag), how}
	if flag.DefValue == "[]" {
		flag.DefValue = "" // so that help shows no default
	}
}

// duration declares a flag that reads a duration as a scenario file does.
func (s flagSet) duration(into *time.Duration, name string, value time.Duration, usage string) {
	s.DurationVar(into, name, value, usage)
	flag := s.Lookup(name)
	flag.Value = durationValue{flag.Value}
	if value == 0 {
		flag.DefValue = "" // so that help shows no default
	}
}

type durationValue struct{ pflag.Value }

func (v durationValue) Set(text string) error {
	var d time.Duration
	if err := settings.Value(text, &d); err != nil {
		return err
	}
	return v.Value.Set(d.String())
}

// hostRules declares --allow-host and --max-rate.
func (s flagSet) hostRules(into *guard.Rules) {
	s.StringSliceVar(&into.AllowHosts, "allow-host", nil, "a `host` other than loopback that may get traffic (repeatable)")
	s.mark("allow-host", asGiven)
	into.MaxRate = guard.DefaultMaxRate
	s.value((*rateValue)(&into.MaxRate), "max-rate", asGiven, "the most that such a host may get")
}

type rateValue float64

func (v *rateValue) String() string { return settings.FormatRate(float64(*v)) }
func (v *rateValue) Type() string   { return "rate" }

func (v *rateValue) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "/s"
	}
	rate, err := settings.ParseRate(text)
	if err == nil && rate < 0.001 {
		err = errors.New("must be at least 0.001/s")
	}
	*v = rateValue(rate)
	return err
}

// firstGiven returns the first of the named flags that is on the command line, or "".
func firstGiven(cmd *cobra.Command, names ...string) string {
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			return name
		}
	}
	return ""
}

// explainFlagError adds the nearest valid spelling to an unknown flag.
func explainFlagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	word := unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		word, _, _ = strings.Cut(letters, "=")
	}
	return fmt.Errorf("%w; %s", err, settings.Suggest(word, names))
}
