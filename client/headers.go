package client

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"
)

// ReadHeaders fills in RetryAfter, Hint, HasQuota, Remaining and Reset from a
// response's headers, and notes an X-Should-Retry. Set Status first. get returns a
// header's value, or "", as [net/http.Header.Get] does, and is given canonical names.
// now is the wall time at which the response came.
//
// It reads Retry-After as seconds, a fraction or a date, and Retry-After-Ms in
// its absence; X-RateLimit-Remaining and -Reset, with the reset as seconds to go,
// a Unix time, a date or a duration; the same with -Requests after them; and every
// draft of the IETF RateLimit fields. Where the Date header shows that the two
// clocks disagree, times of day are taken by the provider's. No value makes it
// fail: a time in the past gives zero, and a huge one gives [Never].
func (r *Reply) ReadHeaders(get func(name string) string, now time.Time) {
	h := headers{get, now}
	r.RetryAfter, r.Hint = h.retryAfter()
	r.Remaining, r.Reset, r.HasQuota = h.quota()
	r.advice = noAdvice
	if r.Status == 0 || r.Status >= 400 {
		switch cmp.Or(get("X-Should-Retry"), get("Stripe-Should-Retry")) {
		case "true":
			r.advice = adviseRetry
		case "false":
			r.advice = adviseNoRetry
		}
	}
}

type headers struct {
	get func(string) string
	now time.Time
}

func (h headers) retryAfter() (time.Duration, HintForm) {
	value := strings.TrimSpace(h.get("Retry-After"))
	if n, ok := number(value); ok {
		if strings.Contains(value, ".") {
			return scale(time.Second, n), HintFraction
		}
		return scale(time.Second, n), HintSeconds
	}
	if t, form := httpDate(value); form != NoHint {
		return h.until(t), form
	}
	if n, ok := number(h.get("Retry-After-Ms")); ok {
		return scale(time.Millisecond, n), HintMillis
	}
	if value != "" {
		return 0, HintUnreadable
	}
	return 0, NoHint
}

// until returns the time from now to t, which the provider gave by its own clock.
// Date is cut to a whole second, so our clock is the finer one while it agrees.
func (h headers) until(t time.Time) time.Duration {
	now := h.now
	if date, form := httpDate(strings.TrimSpace(h.get("Date"))); form != NoHint {
		if ahead := now.Sub(date); ahead < 0 || ahead >= time.Second {
			now = date
		}
	}
	return max(t.Sub(now), 0)
}

var dateFormats = [...]struct {
	layout string
	form   HintForm
}{
	{"Mon, 02 Jan 2006 15:04:05 GMT", HintDate}, {time.RFC1123Z, HintDate}, {time.RFC1123, HintDate},
	{time.RFC850, HintOldDate}, {time.ANSIC, HintOldDate},
}

func httpDate(value string) (time.Time, HintForm) {
	if value == "" {
		return time.Time{}, NoHint
	}
	var leap time.Duration
	if strings.Contains(value, ":59:60 ") { // HTTP allows a leap second, and package time does not
		value = strings.Replace(value, ":59:60 ", ":59:59 ", 1)
		leap = time.Second
	}
	for _, format := range dateFormats {
		if t, err := time.ParseInLocation(format.layout, value, time.UTC); err == nil {
			return t.Add(leap), format.form
		}
	}
	return time.Time{}, NoHint
}

// number reads digits with an optional decimal point. Too many give infinity.
func number(value string) (float64, bool) {
	value = strings.TrimSpace(value)
	if value == "" || strings.Trim(value, "0123456789.") != "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(value, 64)
	return n, err == nil || math.IsInf(n, 1)
}

func amount(value string) (int, bool) {
	n, ok := number(value)
	return int(min(n, math.MaxInt32)), ok
}

var quotaHeaders = [...]struct{ remaining, reset string }{
	{"X-Ratelimit-Remaining", "X-Ratelimit-Reset"},
	{"Ratelimit-Remaining", "Ratelimit-Reset"},
	{"X-Ratelimit-Remaining-Requests", "X-Ratelimit-Reset-Requests"},
}

func (h headers) quota() (remaining int, reset time.Duration, ok bool) {
	for _, names := range quotaHeaders {
		if remaining, ok := amount(h.get(names.remaining)); ok {
			return remaining, h.reset(strings.TrimSpace(h.get(names.reset))), true
		}
	}
	if field := h.get("Ratelimit"); field != "" {
		return ietfQuota(field)
	}
	return 0, 0, false
}

// reset tells seconds to go from Unix seconds and milliseconds by their size: no
// limit's window is three years long, and no server's clock says 1973.
func (h headers) reset(value string) time.Duration {
	const epochSeconds, epochMillis, farFuture = 1e8, 1e11, 1e14
	if n, ok := number(value); ok {
		switch {
		case n < epochSeconds:
			return scale(time.Second, n)
		case n < epochMillis:
			return h.until(time.UnixMilli(int64(n * 1000)))
		case n < farFuture:
			return h.until(time.UnixMilli(int64(n)))
		}
		return Never
	}
	if value == "" {
		return 0
	}
	if d, err := time.ParseDuration(value); err == nil {
		return max(d, 0)
	}
	if t, err := time.Parse(time.RFC3339, value); err == nil {
		return h.until(t)
	}
	if t, form := httpDate(value); form != NoHint {
		return h.until(t)
	}
	return 0
}

// ietfQuota reads the RateLimit field: `limit=200, remaining=37, reset=12` in
// draft 7, and later a list of items such as `"api";r=37;t=12` or `"api";a=37;w=12`.
// Of several items it returns the one with the least remaining, and of those the longest reset.
func ietfQuota(field string) (remaining int, reset time.Duration, ok bool) {
	type item struct {
		remaining int
		reset     time.Duration
		ok        bool
	}
	var tightest, current item
	endItem := func() {
		tighter := current.remaining < tightest.remaining || current.remaining == tightest.remaining && current.reset > tightest.reset
		if current.ok && (!tightest.ok || tighter) {
			tightest = current
		}
		current = item{}
	}
	for field != "" {
		var part string
		part, field = cutUnquoted(field)
		key, value, isParameter := strings.Cut(part, "=")
		key = strings.TrimSpace(key)
		switch {
		case !isParameter || strings.HasPrefix(key, `"`):
			endItem()
		case key == "r" || key == "a" || key == "remaining":
			current.remaining, current.ok = amount(value)
		case key == "t" || key == "w" || key == "reset":
			n, _ := number(value)
			current.reset = scale(time.Second, n)
		}
	}
	endItem()
	return tightest.remaining, tightest.reset, tightest.ok
}

// cutUnquoted cuts s at the first comma or semicolon outside a quoted string.
func cutUnquoted(s string) (before, after string) {
	quoted := false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\' && quoted:
			i++
		case c == '"':
			quoted = !quoted
		case (c == ',' || c == ';') && !quoted:
			return s[:i], s[i+1:]
		}
	}
	return s, ""
}
