package transport

import (
	"cmp"
	"hash/maphash"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

// versions numbers the state of each resource that has been read. The number is part of
// the key under which answers are shared, so forgetting it puts out of reach every
// answer that is cached or still in flight, for every caller and under any layer.
type versions struct {
	seed maphash.Seed

	mu     sync.Mutex
	latest uint64
	// When recent is full it replaces older. A resource that falls out is as if written.
	recent, older map[uint64]uint64
}

// leastVersions is the fewest resources whose versions are kept.
const leastVersions = 10_000

// resource names a host and a path. The query is left out, as a write to /items?id=1
// changes /items?page=2 too.
func (v *versions) resource(host string, u *url.URL) uint64 {
	host = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(host), ":80"), ":443")
	return maphash.Comparable(v.seed, [2]string{host, cmp.Or(u.Path, "/")})
}

func hostOf(req *http.Request) string { return cmp.Or(req.Host, req.URL.Host) }

// of returns the version of what req reads. At least limit resources are remembered.
func (v *versions) of(req *http.Request, limit int) uint64 {
	resource := v.resource(hostOf(req), req.URL)
	v.mu.Lock()
	defer v.mu.Unlock()
	if version := v.recent[resource]; version != 0 {
		return version
	}
	version := v.older[resource]
	if version == 0 {
		v.latest++
		version = v.latest
	}
	if v.recent == nil || len(v.recent) >= limit {
		v.older, v.recent = v.recent, map[uint64]uint64{}
	}
	v.recent[resource] = version
	return version
}

func (v *versions) forget(host string, u *url.URL) {
	resource := v.resource(host, u)
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.recent, resource)
	delete(v.older, resource)
}

// invalidate clears what the call changes, if it is a write: its own path, and those on
// the same host that its response's header names. The header may be nil.
func (c *call) invalidate(header http.Header) {
	t := c.driver.t
	if !c.Write || !t.current.Load().traits.Shares {
		return
	}
	host := hostOf(c.req)
	t.versions.forget(host, c.req.URL)
	for _, name := range [...]string{"Location", "Content-Location"} {
		for _, value := range header[name] {
			u, err := c.req.URL.Parse(value)
			if err == nil && (strings.EqualFold(u.Hostname(), c.req.URL.Hostname()) || strings.EqualFold(u.Host, host)) {
				t.versions.forget(host, u)
			}
		}
	}
}
