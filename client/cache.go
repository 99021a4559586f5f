package client

import (
	"container/list"
	"time"
)

// Cache keeps successful answers to reads. It never keeps a failure, or an answer
// that is degraded, unknown or private.
type Cache struct {
	TTL       time.Duration `yaml:"ttl" short:"true" doc:"How long an answer stays fresh, unless its own headers say."`
	Stale     time.Duration `yaml:"stale" doc:"For how much longer it may be given, as a degraded answer, when the provider cannot be had."`
	Entries   int           `yaml:"entries" min:"1" doc:"The most answers that each instance keeps. The least recently used goes first."`
	Normalise []string      `yaml:"normalise" doc:"Query parameters, such as email, whose values are trimmed and lower-cased before calls are compared."`
	origin
}

// SetDefaults keeps 10,000 answers for a minute.
func (c *Cache) SetDefaults() { *c = Cache{TTL: time.Minute, Entries: 10_000, origin: fromDefaults} }

func (c *Cache) traits() Traits {
	return Traits{KeepsState: true, Shares: true, Normalise: c.Normalise}
}

func (c *Cache) factory() func() Layer {
	return func() Layer { return &cache{Cache: c, byShare: map[string]*list.Element{}} }
}

func (c *Cache) describe() string {
	var text phrases
	text.add("cache answers for %v", c.TTL)
	text.addIf(c.Stale > 0, "and %v more if the provider fails", c.Stale)
	return text.String()
}

// CacheRules say what one call's request, and a response, allow the cache and dedupe
// layers to do. Data is that of a [Reply], and times are the engine's.
type CacheRules interface {
	// Freshness says whether a response may be kept, when it was asked for, and when it
	// expires. The ttl is for a response that does not say.
	Freshness(data any, ttl time.Duration) (asked, expires time.Duration, keep bool)
	// Accepts reports whether a kept response may answer the call. Failed says that the
	// provider has been asked and cannot be had.
	Accepts(data any, now, expires time.Duration, failed bool) bool
	// WantsOwnAnswer reports whether the call must not join an earlier one in flight.
	WantsOwnAnswer() bool
}

type cacheEntry struct {
	share          string
	asked, expires time.Duration
	status         int
	data           any
}

type cache struct {
	Passthrough
	*Cache
	byShare map[string]*list.Element
	byUse   list.List // of *cacheEntry, most recent first
}

// find returns the kept answer for f. After the provider has failed, it may be stale.
func (c *cache) find(f *Frame, failed bool) (Reply, bool) {
	element := c.byShare[f.call.Share]
	if element == nil {
		return Reply{}, false
	}
	entry := element.Value.(*cacheEntry)
	usable := failed || f.Now() < entry.expires
	if rules := f.call.Caching; rules != nil {
		usable = rules.Accepts(entry.data, f.Now(), entry.expires, failed)
	}
	if !usable || failed && c.pastStale(entry, f.Now()) {
		return Reply{}, false
	}
	c.byUse.MoveToFront(element)
	return Reply{Status: entry.status, Data: entry.data, By: f.name(), Degraded: failed}, true
}

func (c *cache) pastStale(entry *cacheEntry, now time.Duration) bool {
	return now >= saturatingAdd(entry.expires, c.Stale)
}

func (c *cache) Start(f *Frame) {
	if !f.call.shareable() {
		f.Pass()
	} else if r, ok := c.find(f, false); ok {
		f.Emit(Event{Kind: EventCacheHit})
		f.Return(r)
	} else {
		f.Call()
	}
}

func (c *cache) Reply(f *Frame, r Reply) {
	if r.Failure == 0 && !r.Transient() && !r.Degraded {
		c.update(f, &r)
	} else if c.Stale > 0 && r.unavailable() {
		if stale, ok := c.find(f, true); ok {
			r = stale
			f.Emit(Event{Kind: EventFallback, Reason: "gave a stale answer from the cache"})
		}
	}
	f.Return(r)
}

// update takes in an answer from the provider.
func (c *cache) update(f *Frame, r *Reply) {
	entry := cacheEntry{share: f.call.Share, asked: f.Now(), expires: saturatingAdd(f.Now(), c.TTL), status: r.Status, data: r.Data}
	// A 202 is not yet the answer, and a 206 is only part of it.
	keep := r.Status < 300 && r.Status != 202 && r.Status != 206 && !r.Unknown && !r.Private
	if rules := f.call.Caching; rules != nil {
		var allowed bool
		entry.asked, entry.expires, allowed = rules.Freshness(r.Data, c.TTL)
		keep = keep && allowed
		if element := c.byShare[entry.share]; element != nil {
			if element.Value.(*cacheEntry).asked > entry.asked {
				return // a later request has overtaken this one
			}
			if !keep && !r.Unknown {
				c.byUse.Remove(element)
				delete(c.byShare, entry.share)
			}
		}
	}
	if keep {
		c.store(f.Now(), entry)
	}
}

// store keeps an answer. It replaces the least recently used one if that has expired
// or the cache is full.
func (c *cache) store(now time.Duration, entry cacheEntry) {
	element := c.byShare[entry.share]
	if element == nil {
		element = c.byUse.Back()
		if element != nil && (c.byUse.Len() >= c.Entries || c.pastStale(element.Value.(*cacheEntry), now)) {
			delete(c.byShare, element.Value.(*cacheEntry).share)
		} else {
			element = c.byUse.PushFront(new(cacheEntry))
		}
		c.byShare[entry.share] = element
	}
	*element.Value.(*cacheEntry) = entry
	c.byUse.MoveToFront(element)
}
