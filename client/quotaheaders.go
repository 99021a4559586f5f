package client

import (
	"math"
	"slices"
	"strings"
	"time"
)

// statedQuota is what a response says of one limit.
type statedQuota struct {
	stated    bool
	remaining int
	reset     time.Duration
}

// tighten replaces q if other has less remaining, or as much and a later reset.
func (q *statedQuota) tighten(other statedQuota) {
	tighter := other.remaining < q.remaining || other.remaining == q.remaining && other.reset > q.reset
	if other.stated && (!q.stated || tighter) {
		*q = other
	}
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

// quota returns the tightest limit that any header states.
func (h headers) quota() statedQuota {
	tightest := ietfQuota(h.get("Ratelimit"))
	for _, names := range quotaHeaders {
		tightest.tighten(h.pairedQuota(names.remaining, names.reset))
	}
	return tightest
}

// pairedQuota reads a header of remaining counts and one of resets. They pair up in
// order. If their numbers differ, every count takes the latest reset.
func (h headers) pairedQuota(remainingName, resetName string) (tightest statedQuota) {
	counts, resets := make([]string, 0, 4), make([]time.Duration, 0, 4)
	for value := range h.values(remainingName) {
		counts = append(counts, value)
	}
	if len(counts) == 0 {
		return tightest
	}
	for value := range h.values(resetName) {
		resets = append(resets, h.reset(value))
	}
	for i, count := range counts {
		var q statedQuota
		q.remaining, q.stated = amount(count)
		if len(resets) == len(counts) {
			q.reset = resets[i]
		} else if len(resets) > 0 {
			q.reset = slices.Max(resets)
		}
		tightest.tighten(q)
	}
	return tightest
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
// An item ends at the next name, or in draft 7 where a key comes again.
func ietfQuota(field string) (tightest statedQuota) {
	var item statedQuota
	keys := make([]string, 0, 8) // of item
	for field != "" {
		var part string
		part, field = cutUnquoted(field)
		key, value, isParameter := strings.Cut(part, "=")
		key = strings.TrimSpace(key)
		if !isParameter || strings.HasPrefix(key, `"`) || slices.Contains(keys, key) {
			tightest.tighten(item)
			item, keys = statedQuota{}, keys[:0]
		}
		if !isParameter {
			continue
		}
		switch key {
		case "r", "a", "remaining":
			item.remaining, item.stated = amount(value)
		case "t", "w", "reset":
			n, _ := number(value)
			item.reset = scale(time.Second, n)
		case "limit": // only marks where an item of draft 7 begins
		default:
			continue
		}
		keys = append(keys, key)
	}
	tightest.tighten(item)
	return tightest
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
