package fakeprovider

import (
	"strconv"
	"time"
)

// Dialect is a family of rate-limit headers.
type Dialect string

// The dialects. The IETF ones are named after the drafts that introduced them.
const (
	XRateLimit      Dialect = "x-ratelimit"       // X-RateLimit-Reset in seconds from now
	XRateLimitEpoch Dialect = "x-ratelimit-epoch" // X-RateLimit-Reset in Unix time
	IETF06          Dialect = "ietf-06"
	IETF07          Dialect = "ietf-07"
	IETF08          Dialect = "ietf-08"
	IETF12          Dialect = "ietf-12"
	NoHeaders       Dialect = "none"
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

	until time.Duration // the instant named, in the epoch dialect
	from  *allowance
}

func (q *Quota) received(now time.Duration) {
	if q.until != 0 {
		q.Reset = max(0, q.until-now)
	}
}

func (p *Provider) setQuota(q *Quota, al *allowance, r reading) {
	if al.dialect == NoHeaders {
		return
	}
	*q = Quota{Valid: true, Limit: al.size, Remaining: r.remaining, Reset: ceilSecond(r.reset), from: al}
	if al.dialect == XRateLimitEpoch {
		q.until = p.ceilWallSecond(p.now + r.reset)
	}
}

// Headers calls set with each rate-limit header, its name in Go's canonical
// form. The epoch is the provider's Options.Epoch.
func (q *Quota) Headers(epoch time.Time, set func(name, value string)) {
	if !q.Valid {
		return
	}
	al := q.from
	limit, remaining, reset := al.sizeText, strconv.Itoa(q.Remaining), wholeSeconds(q.Reset)
	switch al.dialect {
	case IETF06:
		set("Ratelimit-Limit", limit)
		set("Ratelimit-Remaining", remaining)
		set("Ratelimit-Reset", reset)
	case IETF07:
		set("Ratelimit", "limit="+limit+", remaining="+remaining+", reset="+reset)
	case IETF08:
		set("Ratelimit", al.quotedName+";r="+remaining+";t="+reset)
	case IETF12:
		set("Ratelimit", al.quotedName+";a="+remaining+";w="+reset)
	default:
		if al.dialect == XRateLimitEpoch {
			reset = strconv.FormatInt(epoch.Add(q.until).Unix(), 10)
		}
		set("X-Ratelimit-Limit", limit)
		set("X-Ratelimit-Remaining", remaining)
		set("X-Ratelimit-Reset", reset)
		return
	}
	set("Ratelimit-Policy", al.policy)
}

// prepareHeaders writes the parts of the headers that never change.
func (al *allowance) prepareHeaders(dialect Dialect, name string) {
	al.dialect, al.sizeText, al.quotedName = dialect, strconv.Itoa(al.size), strconv.Quote(name)
	named := dialect == IETF08 || dialect == IETF12
	al.policy = al.sizeText
	if named {
		al.policy = al.quotedName + ";q=" + al.sizeText
	}
	if al.window > 0 {
		al.policy += ";w=" + wholeSeconds(ceilSecond(al.window))
	} else if named {
		al.policy += `;qu="concurrent-requests"`
	}
}
