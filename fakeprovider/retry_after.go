package fakeprovider

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/herdlab/herdlab/internal/settings"
)

// The values of RetryAfter.Wait that are not durations.
const (
	Computed     time.Duration = -1
	NoRetryAfter time.Duration = -2
)

// unknownWait is the computed Retry-After where the provider cannot tell when it will admit an attempt.
const (
	unknownWait     = time.Second
	unknownWaitText = "a Retry-After of 1s"
)

// The values of RetryAfter.Form. The last two are obsolete date formats, which a client must still read.
const (
	Seconds     = "seconds"
	Date        = "date"
	DateRFC850  = "rfc850"
	DateAsctime = "asctime"
)

type retryAfterForm struct{ name, layout string }

var forms = [...]retryAfterForm{
	{name: Seconds},
	{name: Date, layout: "Mon, 02 Jan 2006 15:04:05 GMT"},
	{name: DateRFC850, layout: "Monday, 02-Jan-06 15:04:05 GMT"},
	{name: DateAsctime, layout: time.ANSIC},
}

// RetryAfter configures the Retry-After header.
type RetryAfter struct {
	Wait    time.Duration `yaml:"wait" short:"true" words:"computed=-1,none=-2" doc:"A duration, none, or computed: until the limit would admit a request or the outage ends, and otherwise 1s. It is rounded up to a whole second."`
	Form    string        `yaml:"form" enum:"seconds,date,rfc850,asctime" doc:"Write it as seconds, as an HTTP date, or in one of the two obsolete date formats."`
	Literal string        `yaml:"literal" doc:"Send exactly this text instead, such as -1, 1.5 or soon."`
}

// SetDefaults asks for a computed number of seconds.
func (r *RetryAfter) SetDefaults() { *r = RetryAfter{Wait: Computed, Form: Seconds} }

// Validate checks that a literal can stand in a header.
func (r *RetryAfter) Validate() error {
	if strings.ContainsFunc(r.Literal, unicode.IsControl) || r.Literal != strings.TrimSpace(r.Literal) || len(r.Literal) > 1000 {
		return settings.Errorf("literal", "a header's value is one line of at most 1000 bytes, with no space at either end")
	}
	return nil
}

func (r *RetryAfter) isDate() bool { return r.Form != Seconds && r.Form != "" }

// Hint is the Retry-After of one response.
type Hint struct {
	// Wait is what a Valid header asks for, from the moment the headers arrived.
	Wait time.Duration
	// Valid reports that the header is there and is what RFC 9110 allows.
	Valid bool

	form    uint8         // index in forms
	until   time.Duration // the instant that a date names
	setting *RetryAfter   // nil if there is no header
}

// Literal returns the header's text if the Config gave it word for word.
// A lenient client may make sense of one that is not Valid.
func (h *Hint) Literal() string {
	if h.setting == nil {
		return ""
	}
	return h.setting.Literal
}

// Form returns how a Valid header is written.
func (h *Hint) Form() string { return forms[h.form].name }

// Text returns the header's value, or "" if there is none. The epoch is the
// provider's Options.Epoch.
func (h *Hint) Text(epoch time.Time) string {
	switch {
	case h.setting == nil || h.setting.Literal != "":
		return h.Literal()
	case h.dated():
		return epoch.Add(h.until).UTC().Format(forms[h.form].layout)
	}
	return wholeSeconds(h.Wait)
}

func (h *Hint) dated() bool { return h.form != 0 }

func (h *Hint) received(now time.Duration) {
	if h.dated() {
		h.Wait = max(0, h.until-now)
	}
}

// hint works out a Retry-After, given what the computed wait would be.
func (p *Provider) hint(cfg *RetryAfter, computed time.Duration) Hint {
	wait := cfg.Wait
	switch {
	case cfg.Literal != "":
		if cfg != p.literal.setting {
			p.literal = parseLiteral(cfg, p.opts.Epoch)
		}
		return p.literal
	case wait == NoRetryAfter:
		return Hint{}
	case wait == Computed:
		wait = computed
	}
	if !cfg.isDate() {
		return Hint{Valid: true, Wait: ceilSecond(wait), setting: cfg}
	}
	form := slices.IndexFunc(forms[:], func(f retryAfterForm) bool { return f.name == cfg.Form })
	return Hint{Valid: true, form: uint8(form), until: p.ceilWallSecond(p.now + wait), setting: cfg}
}

// parseLiteral reads a literal Retry-After as RFC 9110 does.
func parseLiteral(cfg *RetryAfter, epoch time.Time) Hint {
	if strings.Trim(cfg.Literal, "0123456789") == "" {
		seconds, _ := strconv.ParseFloat(cfg.Literal, 64) // too many digits give +Inf, which is capped
		return Hint{Valid: true, Wait: cappedDuration(seconds * 1e9), setting: cfg}
	}
	for form := uint8(1); int(form) < len(forms); form++ {
		if date, err := time.Parse(forms[form].layout, cfg.Literal); err == nil {
			return Hint{Valid: true, form: form, until: min(max(date.Sub(epoch), 0), maxDuration), setting: cfg}
		}
	}
	return Hint{setting: cfg}
}

func ceilSecond(d time.Duration) time.Duration {
	return (d + time.Second - 1) / time.Second * time.Second
}

// ceilWallSecond rounds an instant up to a whole second of the wall clock.
func (p *Provider) ceilWallSecond(at time.Duration) time.Duration {
	fraction := time.Duration(p.opts.Epoch.Nanosecond())
	return ceilSecond(at+fraction) - fraction
}

func wholeSeconds(d time.Duration) string { return strconv.FormatInt(int64(d/time.Second), 10) }
