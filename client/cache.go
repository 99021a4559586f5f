package client

import (
	"container/list"
	"time"
)

// Cache keeps successful answers to reads. It never keeps a failure, or an answer
// that is degraded, unknown or private.
type Cache struct {
	TTL       time.Duration `yaml:"ttl" short:"true" doc:"How long an answer stays fresh."`
	Stale     time.Duration `yaml:"stale" doc:"For how much longer it may be given, as a degraded answer, when the provider cannot be had."`
	Entries   int           `yaml:"entries" min:"1" doc:"The most answers that each instance keeps. The least recently used goes first."`
	Normalise []string      `yaml:"normalise" doc:"Query parameters, such as email, whose values are trimmed and lower-cased before calls are compared."`
}

// SetDefaults keeps 10,000 answers for a minute.
func (c *Cache) SetDefaults() { *c = Cache{TTL: time.Minute, Entries: 10_000} }

// Validate refuses settings that were built in Go without their defaults.
func (c *Cache) Validate() error { return needDefaults(c.Entries == 0) }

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

type cacheEntry struct {
	share   string
	expires time.Duration
	status  int
	data    any
}

type cache struct {
	Passthrough
	*Cache
	byShare map[string]*list.Element
	byUse   list.List // of *cacheEntry, most recent first
}

// find returns the answer for f, if it expired less than grace ago.
func (c *cache) find(f *Frame, grace time.Duration) (Reply, bool) {
	element := c.byShare[f.call.Share]
	if element == nil {
		return Reply{}, false
	}
	entry := element.Value.(*cacheEntry)
	if f.Now() >= saturatingAdd(entry.expires, grace) {
		return Reply{}, false
	}
	c.byUse.MoveToFront(element)
	return Reply{Status: entry.status, Data: entry.data, By: f.name()}, true
}

func (c *cache) Start(f *Frame) {
	if !f.call.shareable() {
		f.Pass()
	} else if r, ok := c.find(f, 0); ok {
		f.Emit(Event{Kind: EventCacheHit})
		f.Return(r)
	} else {
		f.Call()
	}
}

func (c *cache) Reply(f *Frame, r Reply) {
	// A 202 is not yet the answer, and a 206 is only part of it.
	whole := r.OK() && r.Status < 300 && r.Status != 202 && r.Status != 206
	if whole && !r.Unknown && !r.Private {
		c.store(f.Now(), cacheEntry{share: f.call.Share, expires: saturatingAdd(f.Now(), c.TTL), status: r.Status, data: r.Data})
	} else if c.Stale > 0 && r.unavailable() {
		if stale, ok := c.find(f, c.Stale); ok {
			stale.Degraded = true
			r = stale
			f.Emit(Event{Kind: EventFallback, Reason: "gave a stale answer from the cache"})
		}
	}
	f.Return(r)
}

// store keeps an answer. It replaces the least recently used one if that has expired
// or the cache is full.
func (c *cache) store(now time.Duration, entry cacheEntry) {
	element := c.byShare[entry.share]
	if element == nil {
		element = c.byUse.Back()
		if element != nil && (c.byUse.Len() >= c.Entries || now >= saturatingAdd(element.Value.(*cacheEntry).expires, c.Stale)) {
			delete(c.byShare, element.Value.(*cacheEntry).share)
		} else {
			element = c.byUse.PushFront(new(cacheEntry))
		}
		c.byShare[entry.share] = element
	}
	*element.Value.(*cacheEntry) = entry
	c.byUse.MoveToFront(element)
}
