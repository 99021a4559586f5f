package fakeprovider

import (
	"cmp"
	"maps"
	"strconv"
	"time"

	"github.com/herdlab/herdlab/internal/keyhash"
)

// maxKeys is how many keys one limit counts apart. Keys whose counter is as
// good as fresh are forgotten; if that leaves no room, new keys share a counter.
const maxKeys = 2_000_000

// limiters is the state of all of a Config's limits.
type limiters struct {
	each       []limiter
	concurrent bool // some limit has slots to give back
}

// limiter is the state of one limit.
type limiter struct {
	Limit
	base     *allowance
	tiers    map[uint64]*allowance
	replicas int // that count alone

	counters map[uint64]*counter // nil if the limit has only one
	common   counter             // that one, or the one for keys beyond maxKeys
	spare    []*counter
	sweepIn  int // new keys until fresh counters are next forgotten

	// What the attempt in hand counts against; counter is nil if nothing.
	allowance *allowance
	counter   *counter
}

func newLimiters(cfg *Config) *limiters {
	if len(cfg.Limits) == 0 {
		return nil
	}
	ls := &limiters{each: make([]limiter, len(cfg.Limits))}
	for i, limit := range cfg.Limits {
		name := cmp.Or(limit.Name, "limit-"+strconv.Itoa(i+1))
		l := limiter{Limit: limit, base: newAllowance(&limit, limit.Size, name, cfg.Headers)}
		if limit.Counter == PerReplica {
			l.replicas = cfg.Replicas
		}
		if limit.keyed() || l.replicas > 1 {
			l.counters, l.tiers = map[uint64]*counter{}, map[uint64]*allowance{}
			for _, tier := range limit.Tiers {
				al := newAllowance(&limit, tier.over(limit.Size), cmp.Or(tier.Name, name), cfg.Headers)
				for _, key := range tier.Keys {
					l.tiers[key.hash()] = al
				}
			}
		}
		ls.each[i] = l
		ls.concurrent = ls.concurrent || limit.Algorithm == Concurrency
	}
	return ls
}

var validateKey, signupsKey = keyhash.Of(ValidatePath), keyhash.Of(SignupsPath)

func (s Scope) key(a *Attempt) uint64 {
	switch s {
	case PerIP:
		return a.IP
	case PerAPIKey:
		return a.APIKey
	case PerUser:
		return a.User
	case PerEndpoint:
		if a.Write {
			return cmp.Or(a.Endpoint, signupsKey)
		}
		return cmp.Or(a.Endpoint, validateKey)
	default:
		return 0
	}
}

// find sets the allowance and the counter that an attempt counts against.
func (l *limiter) find(p *Provider, a *Attempt) {
	l.allowance, l.counter = l.base, &l.common
	if !l.Only.includes(a) {
		l.counter = nil
		return
	}
	if l.counters == nil {
		return
	}
	key := l.Per.key(a)
	tier := l.tiers[key]
	if tier != nil {
		l.allowance = tier
	}
	if l.replicas > 1 {
		src := a.dice.With(forReplica)
		key += uint64(src.IntN(l.replicas)) * 0x9e3779b97f4a7c15
	}
	if c := l.counters[key]; c != nil {
		l.counter = c
		return
	}
	if l.sweepIn--; l.sweepIn < 0 {
		l.sweep(p.now)
	}
	// Slots are bounded by the attempts in hand, and tiers by the Config.
	if len(l.counters) < maxKeys || tier != nil || l.base.method == concurrency {
		l.counter = l.newCounter()
		l.counters[key] = l.counter
	}
}

func (l *limiter) newCounter() *counter {
	n := len(l.spare) - 1
	if n < 0 {
		return new(counter)
	}
	c := l.spare[n]
	l.spare, *c = l.spare[:n], counter{log: c.log[:0]}
	if cap(c.log) > 16 { // or in time every counter would have the busiest key's
		c.log = nil
	}
	return c
}

// sweep forgets the counters that are as good as fresh. It runs again after as
// many new keys as there are counters to visit, so each key pays a fixed share.
func (l *limiter) sweep(now time.Duration) {
	before := len(l.counters)
	maps.DeleteFunc(l.counters, func(_ uint64, c *counter) bool {
		fresh := c.until <= now && (c.used == 0 || l.base.method != concurrency)
		if fresh {
			l.spare = append(l.spare, c)
		}
		return fresh
	})
	l.sweepIn = max(1024, len(l.counters), before/2)
}

// consult finds an attempt's counters, and returns the limit that would keep
// it waiting longest, or nil if all admit it.
func (ls *limiters) consult(p *Provider, a *Attempt) (rejecting *limiter, longest time.Duration) {
	for i := range ls.each {
		l := &ls.each[i]
		if l.find(p, a); l.counter == nil {
			continue
		}
		if wait := l.allowance.wait(l.counter, p.now, p.zero); wait > longest {
			rejecting, longest = l, wait
		}
	}
	return rejecting, longest
}

// advertise puts the quota with the least remaining in the response, after consult.
func (ls *limiters) advertise(p *Provider, a *Attempt) {
	var tightest *allowance
	var least reading
	for i := range ls.each {
		l := &ls.each[i]
		if l.counter == nil {
			continue
		}
		r := l.allowance.read(l.counter, p.now)
		if tightest == nil || r.remaining < least.remaining || r.remaining == least.remaining && r.reset > least.reset {
			tightest, least = l.allowance, r
		}
	}
	if tightest != nil {
		p.setQuota(&a.Response.Quota, tightest, least)
	}
}

// limit charges an attempt to every limit or to none, and reports whether it
// was rejected or held.
func (p *Provider) limit(a *Attempt) (stopped bool) {
	ls := p.limits
	if l, wait := ls.consult(p, a); l != nil {
		p.setQuota(&a.Response.Quota, l.allowance, l.allowance.read(l.counter, p.now))
		a.Response.RetryAfter = p.hint(p.retryAfter, wait)
		p.reject(a, Limited, l.status())
		return true
	}
	var hold time.Duration
	for i := range ls.each {
		if l := &ls.each[i]; l.counter != nil {
			hold = max(hold, l.allowance.take(l.counter, p.now))
		}
	}
	if ls.concurrent {
		a.slots = ls
	}
	ls.advertise(p, a)
	if hold > 0 {
		p.held.add(a, throttled, p.now+hold)
	}
	return hold > 0
}

func (ls *limiters) release(p *Provider, a *Attempt) {
	a.slots = nil
	for i := range ls.each {
		if l := &ls.each[i]; l.base.method == concurrency {
			if l.find(p, a); l.counter != nil {
				l.counter.used--
			}
		}
	}
}
