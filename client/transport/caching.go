package transport

import (
	"cmp"
	"iter"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// This file holds the rules of RFC 9111 for a private cache: each set of credentials has
// entries of its own. The cache never revalidates, but asks afresh.

// directives are those of a Cache-Control header.
type directives struct {
	noStore, noCache, mustRevalidate bool
	hasMaxAge, hasMaxStale           bool
	maxAge, minFresh, maxStale       time.Duration
}

// longestDelta is what RFC 9111 puts in place of a number of seconds that is too large.
const longestDelta = 1 << 31 * time.Second

// listItems yields the items of a header that is a list. A comma in quotes divides nothing.
func listItems(lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, line := range lines {
			quoted := false
			items := strings.FieldsFunc(line, func(r rune) bool {
				quoted = quoted != (r == '"')
				return r == ',' && !quoted
			})
			for _, item := range items {
				if !yield(strings.ToLower(strings.TrimSpace(item))) {
					return
				}
			}
		}
	}
}

func readDirectives(header http.Header) directives {
	var d directives
	for item := range listItems(header["Cache-Control"]) {
		name, value, hasValue := strings.Cut(item, "=")
		switch strings.TrimSpace(name) {
		case "no-store":
			d.noStore = true
		case "no-cache":
			d.noCache = true
		case "must-revalidate":
			d.mustRevalidate = true
		case "max-age":
			if age := deltaSeconds(value); !d.hasMaxAge || age < d.maxAge {
				d.maxAge = age
			}
			d.hasMaxAge = true
		case "min-fresh":
			d.minFresh = deltaSeconds(value)
		case "max-stale":
			d.hasMaxStale = true
			d.maxStale = longestDelta
			if hasValue {
				d.maxStale = deltaSeconds(value)
			}
		}
	}
	if header["Cache-Control"] == nil {
		for item := range listItems(header["Pragma"]) {
			d.noCache = d.noCache || item == "no-cache"
		}
	}
	return d
}

// deltaSeconds reads a number of seconds. One that is unreadable gives 0.
func deltaSeconds(value string) time.Duration {
	n, _ := strconv.ParseUint(strings.Trim(value, `" `), 10, 31) // too large gives the largest
	return time.Duration(n) * time.Second
}

// freshness is what a response says of its own age and lifetime. Times are the engine's.
type freshness struct {
	directives
	asked, received time.Duration
	statedAge       time.Duration // in its Age header
	initialAge      time.Duration // when it was received
	lifetime        time.Duration
	explicit        bool // it has a lifetime of its own
}

func readFreshness(header http.Header, asked, received time.Duration, wall time.Time) *freshness {
	f := &freshness{directives: readDirectives(header), asked: asked, received: received}
	date := cmp.Or(timeIn(header, "Date"), wall)
	if age, _, _ := strings.Cut(header.Get("Age"), ","); age != "" {
		f.statedAge = deltaSeconds(age)
	}
	// Date is cut to a whole second, which alone must not age a response.
	f.initialAge = max(min(wall.Sub(date), longestDelta).Truncate(time.Second), f.statedAge+received-asked)
	f.explicit = f.hasMaxAge || header["Expires"] != nil || f.mustRevalidate
	if f.hasMaxAge {
		f.lifetime = f.maxAge
	} else if expires := timeIn(header, "Expires"); !expires.IsZero() {
		f.lifetime = min(max(expires.Sub(date), 0), longestDelta)
	}
	return f
}

// timeIn returns the time that a header gives, or zero if it is missing or unreadable.
func timeIn(header http.Header, name string) (t time.Time) {
	if value := header.Get(name); value != "" {
		t, _ = http.ParseTime(value)
	}
	return t
}

func (f *freshness) age(now time.Duration) time.Duration { return f.initialAge + now - f.received }

// cacheRules are the client.CacheRules of one request.
type cacheRules struct {
	request directives
	driver  *driver
}

// freshnessOf returns that of a reply's Data. A custom layer's answer is as new.
func (r *cacheRules) freshnessOf(data any) (f *freshness, status int) {
	if resp, ok := data.(*response); ok && resp.freshness != nil {
		return resp.freshness, resp.head.StatusCode
	}
	return &freshness{asked: r.driver.now, received: r.driver.now}, http.StatusOK
}

func (r *cacheRules) Freshness(data any, ttl time.Duration) (asked, expires time.Duration, keep bool) {
	f, status := r.freshnessOf(data)
	keep = !f.noStore && !f.noCache
	if f.explicit {
		return f.asked, f.received + f.lifetime - f.initialAge, keep
	}
	// The ttl runs by our own clock, which the provider's Date need not agree with.
	cacheable := status == http.StatusOK || status == http.StatusNonAuthoritativeInfo || status == http.StatusNoContent
	return f.asked, f.received + min(ttl, longestDelta) - f.statedAge, keep && cacheable
}

func (r *cacheRules) Accepts(data any, now, expires time.Duration, failed bool) bool {
	f, _ := r.freshnessOf(data)
	wanted := r.request
	switch {
	case r.WantsOwnAnswer(), wanted.hasMaxAge && f.age(now) > wanted.maxAge:
		return false
	case now+wanted.minFresh < expires:
		return true
	case f.mustRevalidate, wanted.minFresh > 0:
		return false
	case wanted.hasMaxStale:
		return now-expires <= wanted.maxStale
	}
	return failed && !wanted.hasMaxAge
}

func (r *cacheRules) WantsOwnAnswer() bool {
	return r.request.noCache || r.request.hasMaxAge && r.request.maxAge == 0
}
