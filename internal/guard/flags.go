package guard

import (
	"errors"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/herdlab/herdlab/internal/settings"
)

// AddFlags has --allow-host and --max-rate fill in r.
func (r *Rules) AddFlags(flags *pflag.FlagSet) {
	r.MaxRate = DefaultMaxRate
	flags.StringSliceVar(&r.AllowHosts, "allow-host", nil, "a `host` other than loopback that may get traffic (repeatable)")
	flags.Var((*rateValue)(&r.MaxRate), "max-rate", "the most that such a host may get")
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
