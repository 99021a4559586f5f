package fakeprovider

import (
	"strconv"
	"time"
)

// The values of Config.Headers. The IETF ones are named after the drafts that introduced them.
const (
	XRateLimit      = "x-ratelimit"       // X-RateLimit-Reset in seconds from now
	XRateLimitEpoch = "x-ratelimit-epoch" // X-RateLimit-Reset in Unix time
	IETF06          = "ietf-06"
	IETF07          = "ietf-07"
	IETF08          = "ietf-08"
	IETF12          = "ietf-12"
	NoHeaders       = "none"
)

// Quota is what the rate-limit headers of one response say. Of several limits
// they describe the one that rejected the attempt, or else the one with the
// least remaining.
type Quota struct {
	// Valid reports that the headers are there.
	Valid            bool
	Limit, Remaining int
	// Reset is the time until a bucket is full again or a window admits more,
	// as the client works it out from the header.
	Reset time.Duration

	until   time.Duration // the instant named, in the epoch dialect
	headers *quotaHeaders
}

func (q *Quota) received(now time.Duration) {
	if q.until != 0 {
		q.Reset = max(0, q.until-now)
	}
}

func (p *Provider) setQuota(a *Attempt, al *allowance, remaining int, reset time.Duration) {
	if al.headers.dialect == NoHeaders {
		return
	}
	a.Response.Quota = Quota{Valid: true, Limit: al.size, Remaining: remaining, Reset: ceilSecond(reset), headers: &al.headers}
	if al.headers.dialect == XRateLimitEpoch {
		a.Response.Quota.until = p.ceilWallSecond(p.now + reset)
	}
}

// Headers calls set with each rate-limit header, its name in Go's canonical
// form. The epoch is the provider's Options.Epoch.
func (q *Quota) Headers(epoch time.Time, set func(name, value string)) {
	if !q.Valid {
		return
	}
	h := q.headers
	remaining, reset := strconv.Itoa(q.Remaining), wholeSeconds(q.Reset)
	switch h.dialect {
	case IETF06:
		set("Ratelimit-Limit", h.limit)
		set("Ratelimit-Remaining", remaining)
		set("Ratelimit-Reset", reset)
	case IETF07:
		set("Ratelimit", "limit="+h.limit+", remaining="+remaining+", reset="+reset)
	case IETF08:
		set("Ratelimit", h.quotedName+";r="+remaining+";t="+reset)
	case IETF12:
		set("Ratelimit", h.quotedName+";a="+remaining+";w="+reset)
	default:
		if h.dialect == XRateLimitEpoch {
			reset = strconv.FormatInt(epoch.Add(q.until).Unix(), 10)
		}
		set("X-Ratelimit-Limit", h.limit)
		set("X-Ratelimit-Remaining", remaining)
		set("X-Ratelimit-Reset", reset)
		return
	}
	set("Ratelimit-Policy", h.policy)
}

// quotaHeaders is the parts of a limit's headers that never change.
type quotaHeaders struct{ dialect, limit, quotedName, policy string }

func newQuotaHeaders(dialect, name string, size int, window time.Duration) quotaHeaders {
	h := quotaHeaders{dialect: dialect, limit: strconv.Itoa(size), quotedName: strconv.Quote(name)}
	named := dialect == IETF08 || dialect == IETF12
	h.policy = h.limit
	if named {
		h.policy = h.quotedName + ";q=" + h.limit
	}
	if window > 0 {
		h.policy += ";w=" + wholeSeconds(ceilSecond(window))
	} else if named {
		h.policy += `;qu="concurrent-requests"`
	}
	return h
}
