package settings

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// MaxDuration is the longest duration that a setting may hold. It leaves
// room to add many of them without overflow.
const MaxDuration = 366 * 24 * time.Hour

var (
	number       = regexp.MustCompile(`^[-+]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	durationPart = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*([a-zµμ]+)\s*`)
	rateForm     = regexp.MustCompile(`^([^a-z/ ]+(?:e\d+)?)\s*(?:r|req|reqs|requests?|calls?)?\s*(?:/|per )\s*(.+)$`)
	rateWords    = strings.NewReplacer("rps", "/s", "qps", "/s", "rpm", "/min")
)

var durationUnits = map[string]time.Duration{
	"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond,
	"ms": time.Millisecond, "msec": time.Millisecond, "millisecond": time.Millisecond, "milliseconds": time.Millisecond,
	"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": 24 * time.Hour, "day": 24 * time.Hour, "days": 24 * time.Hour,
}

// ParseNumber reads a finite decimal number.
func ParseNumber(text string) (float64, error) {
	text = strings.TrimSpace(text)
	if number.MatchString(text) {
		if x, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64); err == nil {
			return x, nil
		}
	}
	return 0, notA("number", text, "3 or 1.5")
}

func notA(kind, text, examples string) error {
	if strings.Contains(text, ",") {
		return fmt.Errorf("the comma in %s is ambiguous: write thousands with no separator, and decimals with a point", quote(text))
	}
	return fmt.Errorf("%s is not a %s, such as %s", quote(text), kind, examples)
}

// ParseDuration reads 250ms, 1.5 s, 2min, 1h30m and the like. Only zero may
// go without a unit.
func ParseDuration(text string) (time.Duration, error) {
	if x, err := ParseNumber(text); err == nil {
		if x == 0 {
			return 0, nil
		}
		return 0, fmt.Errorf("%v has no unit: write %[1]vs or %[1]vms", x)
	}
	rest, negative := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), "-")
	var total float64
	for first := true; first || rest != ""; first = false {
		part := durationPart.FindStringSubmatch(rest)
		if part == nil || durationUnits[part[2]] == 0 {
			return 0, notA("duration", text, "250ms, 2s or 5m")
		}
		x, _ := strconv.ParseFloat(part[1], 64) // at worst infinite, which is refused below
		total += x * float64(durationUnits[part[2]])
		rest = rest[len(part[0]):]
	}
	if total > float64(MaxDuration) {
		return 0, fmt.Errorf("%s is longer than the limit of 366 days", quote(text))
	}
	if negative {
		total = -total
	}
	return time.Duration(math.Round(total)), nil
}

// FormatDuration writes d exactly, with no empty parts: 2m, not 2m0s.
func FormatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// ParseRate reads 100/s, 6000/min, 5/10s or 100 rps, and returns events per second.
func ParseRate(text string) (float64, error) {
	if x, err := ParseNumber(text); err == nil {
		if x == 0 {
			return 0, nil
		}
		return 0, fmt.Errorf("%v has no unit: write %[1]v/s or %[1]v/min", x)
	}
	if form := rateForm.FindStringSubmatch(rateWords.Replace(strings.ToLower(strings.TrimSpace(text)))); form != nil {
		count, err := ParseNumber(form[1])
		period := durationUnits[form[2]]
		if period == 0 {
			period, _ = ParseDuration(form[2]) // zero if unreadable
		}
		if rate := count / period.Seconds(); err == nil && period > 0 && !math.IsInf(rate, 0) {
			return rate, nil
		}
	}
	return 0, notA("rate", text, "100/s or 6000/min")
}

// FormatRate writes a rate so that ParseRate reads the same number back.
func FormatRate(perSecond float64) string {
	text := formatNumber(perSecond) + "/s"
	for _, unit := range []string{"min", "h", "day"} {
		seconds := durationUnits[unit].Seconds()
		count := math.Round(perSecond * seconds)
		if count/seconds == perSecond && len(text) > len("1234.5/s") {
			return formatNumber(count) + "/" + unit
		}
	}
	return text
}

// ParseShare reads 30% or 0.3, and returns 0.3.
func ParseShare(text string) (float64, error) {
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	x, err := ParseNumber(digits)
	switch {
	case err != nil:
		return 0, notA("share", text, "30% or 0.3")
	case percent:
		// Moving the point, unlike dividing, makes 99.9% the same number as 0.999.
		return strconv.ParseFloat(formatNumber(x)+"e-2", 64)
	case x > 1:
		return 0, fmt.Errorf("%v is more than 1: for a percentage write %[1]v%%", x)
	}
	return x, nil
}

// FormatShare writes a share so that ParseShare reads the same number back.
func FormatShare(share float64) string {
	text := formatNumber(math.Round(share*1e8)/1e6) + "%"
	if back, _ := ParseShare(text); back == share {
		return text
	}
	return formatNumber(share)
}

func formatNumber(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }
