package client

import (
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ReadHTTPHeader fills in RetryAfter, Hint, HasQuota, Remaining and Reset from a
// response's [net/http.Header], and notes an X-Should-Retry. Set Status first. now is
// the wall time at which the response came.
//
// It reads Retry-After as seconds, a fraction or a date, and Retry-After-Ms in
// its absence; X-RateLimit-Remaining and -Reset, with the reset as seconds to go,
// a Unix time, a date or a duration; the same with -Requests after them; and every
// draft of the IETF RateLimit fields. Of several values, in one line or many, the
// longest wait and the tightest quota count. Where the Date header shows that the two
// clocks disagree, times of day are taken by the provider's. No value makes it
// fail: a time in the past gives zero, and a huge one gives [Never].
func (r *Reply) ReadHTTPHeader(header map[string][]string, now time.Time) {
	r.ReadHeaders(func(name string) string { return strings.Join(header[name], ",") }, now)
}

// ReadHeaders is [Reply.ReadHTTPHeader] for headers that are held in another way. get
// is given a canonical name, and returns that header's lines joined by commas, or "".
func (r *Reply) ReadHeaders(get func(name string) string, now time.Time) {
	h := headers{get, now}
	r.RetryAfter, r.Hint = h.retryAfter()
	tightest := h.quota()
	r.Remaining, r.Reset, r.HasQuota = tightest.remaining, tightest.reset, tightest.stated
	r.advice = noAdvice
	if r.Status == 0 || r.Status >= 400 {
		r.advice = h.advice()
	}
}

type headers struct {
	get func(string) string
	now time.Time
}

// values yields each value of a header that is not empty.
func (h headers) values(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := h.get(name); rest != ""; {
			var value string
			value, rest = cutValue(rest)
			if value != "" && !yield(value) {
				return
			}
		}
	}
}

var weekdays = []string{"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"}

// cutValue cuts a list at its first comma, but for the one after a date's weekday.
func cutValue(list string) (value, rest string) {
	value, rest, _ = strings.Cut(list, ",")
	word := strings.TrimSpace(value)
	if slices.Contains(weekdays, word) || strings.HasSuffix(word, "day") {
		_, rest, _ = strings.Cut(rest, ",")
		value = strings.TrimSuffix(list[:len(list)-len(rest)], ",")
	}
	return strings.TrimSpace(value), rest
}

// advice lets a "false" overrule a "true".
func (h headers) advice() advice {
	found := noAdvice
	for _, name := range [...]string{"X-Should-Retry", "Stripe-Should-Retry"} {
		for value := range h.values(name) {
			switch value {
			case "true":
				found = adviseRetry
			case "false":
				return adviseNoRetry
			}
		}
	}
	return found
}

// retryAfter returns the longest wait that can be read.
func (h headers) retryAfter() (longest time.Duration, form HintForm) {
	consider := func(wait time.Duration, written HintForm) {
		if form == NoHint || form == HintUnreadable || wait > longest {
			longest, form = wait, written
		}
	}
	for value := range h.values("Retry-After") {
		consider(h.wait(value))
	}
	if form == NoHint || form == HintUnreadable {
		for value := range h.values("Retry-After-Ms") {
			if n, ok := number(value); ok {
				consider(scale(time.Millisecond, n), HintMillis)
			}
		}
	}
	return longest, form
}

// wait reads one value of Retry-After.
func (h headers) wait(value string) (time.Duration, HintForm) {
	if n, ok := number(value); ok {
		if strings.Contains(value, ".") {
			return scale(time.Second, n), HintFraction
		}
		return scale(time.Second, n), HintSeconds
	}
	if t, form := httpDate(value); form != NoHint {
		return h.until(t), form
	}
	return 0, HintUnreadable
}

// until returns the time from now to t, which the provider gave by its own clock.
// Date is cut to a whole second, so our clock is the finer one while it agrees.
func (h headers) until(t time.Time) time.Duration {
	now := h.now
	first, _ := cutValue(h.get("Date"))
	if date, form := httpDate(first); form != NoHint {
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
