package fakeprovider

import (
	"slices"
	"strconv"
	"time"
)

// The values of RetryAfter.Wait that are not durations.
const (
	Computed     time.Duration = -1
	NoRetryAfter time.Duration = -2
)

// Form is a way to write a Retry-After.
type Form string

// The forms. A client must read all three dates, though only the first is still sent.
const (
	Seconds     Form = "seconds"
	Date        Form = "date"
	DateRFC850  Form = "rfc850"
	DateAsctime Form = "asctime"
)

var (
	forms   = [...]Form{Seconds, Date, DateRFC850, DateAsctime}
	layouts = [...]string{"", "Mon, 02 Jan 2006 15:04:05 GMT", "Monday, 02-Jan-06 15:04:05 GMT", time.ANSIC}
)

// RetryAfter configures the Retry-After header.
type RetryAfter struct {
	Wait    time.Duration `yaml:"wait" short:"true" words:"computed=-1,none=-2" doc:"A duration, none, or computed: until the limit would admit a request or the outage ends, and otherwise 1s. It is rounded up to a whole second."`
	Form    Form          `yaml:"form" enum:"seconds,date,rfc850,asctime" doc:"Write it as seconds, as an HTTP date, or in one of the two obsolete date formats."`
	Literal string        `yaml:"literal" doc:"Send exactly this text instead, such as -1, 1.5 or soon."`
}

// SetDefaults asks for a computed number of seconds.
func (r *RetryAfter) SetDefaults() { *r = RetryAfter{Wait: Computed, Form: Seconds} }

func (r *RetryAfter) isDate() bool { return r.Form != Seconds && r.Form != "" }

// Hint is the Retry-After of one response.
type Hint struct {
	// Valid reports that the header is there and is what RFC 9110 allows.
	// Wait is then what it asks for, from the moment the headers arrived.
	Valid bool
	Wait  time.Duration

	form  uint8         // index in forms
	until time.Duration // the instant that a date names
	from  *RetryAfter   // nil if there is no header
}

// Literal returns the header's text if the Config gave it word for word.
// A lenient client may make sense of one that is not Valid.
func (h *Hint) Literal() string {
	if h.from == nil {
		return ""
	}
	return h.from.Literal
}

// Form returns how a Valid header is written.
func (h *Hint) Form() Form { return forms[h.form] }

// Text returns the header's value, or "" if there is none. The epoch is the
// provider's Options.Epoch.
func (h *Hint) Text(epoch time.Time) string {
	switch {
	case h.from == nil || h.from.Literal != "":
		return h.Literal()
	case h.dated():
		return epoch.Add(h.until).UTC().Format(layouts[h.form])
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
		return p.literalHint(cfg)
	case wait == NoRetryAfter:
		return Hint{}
	case wait == Computed:
		wait = computed
	}
	if cfg.Form == Seconds || cfg.Form == "" {
		return Hint{Valid: true, Wait: ceilSecond(wait), from: cfg}
	}
	return Hint{Valid: true, form: uint8(slices.Index(forms[:], cfg.Form)), until: p.ceilWallSecond(p.now + wait), from: cfg}
}

func (p *Provider) literalHint(cfg *RetryAfter) Hint {
	if cfg != p.literal.from {
		p.literal = readHint(cfg, p.opts.Epoch)
	}
	return p.literal
}

// readHint reads a literal Retry-After as RFC 9110 does.
func readHint(cfg *RetryAfter, epoch time.Time) Hint {
	if digitsOnly(cfg.Literal) {
		seconds, _ := strconv.ParseFloat(cfg.Literal, 64) // too many digits give +Inf, which is capped
		return Hint{Valid: true, Wait: duration(seconds * 1e9), from: cfg}
	}
	for form := uint8(1); int(form) < len(forms); form++ {
		if date, err := time.Parse(layouts[form], cfg.Literal); err == nil {
			return Hint{Valid: true, form: form, until: min(max(date.Sub(epoch), 0), longest), from: cfg}
		}
	}
	return Hint{from: cfg}
}

func digitsOnly(s string) bool {
	for _, c := range s {
		if c < '0' || c > '9' {
			return false
		}
	}
	return true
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
