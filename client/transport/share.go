package transport

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/herdlab/herdlab/internal/harness"
)

// unkeyed lists the headers that are left out of the key: those for tracing, which differ
// on every request, and those that speak to the cache itself. Any other may be a
// credential, however like these its name is.
var unkeyed = []string{
	"traceparent", "tracestate", "uber-trace-id", "sentry-trace", "x-amzn-trace-id", "x-cloud-trace-context",
	"b3", "x-b3-traceid", "x-b3-spanid", "x-b3-parentspanid", "x-b3-sampled", "x-b3-flags",
	"x-datadog-trace-id", "x-datadog-parent-id", "x-datadog-sampling-priority", "x-datadog-origin", "x-datadog-tags",
	"x-request-id", "request-id", "x-correlation-id", "x-vegeta-seq", "x-vegeta-attack",
	"cache-control", "pragma",
}

// chooseShare decides which other calls may have the same answer as this one.
func (c *call) chooseShare(origin *harness.Origin) {
	req, d := c.caller, c.driver
	isRead := req.Method == "" || req.Method == http.MethodGet || req.Method == http.MethodHead
	if !isRead || hasBody(req) || req.Header.Get("Upgrade") != "" || c.marked {
		return
	}
	wanted := readDirectives(req.Header)
	switch {
	case wanted.noStore:
	case origin.Share == "":
		caller, known := d.t.callerOf(req)
		if !known {
			c.alone = true
			c.Share = strconv.FormatUint(d.t.loneCalls.Add(1), 10) // which still lets it be hedged
			return
		}
		c.Share = shareKey(req, caller, d.t.versions.of(req, d.cacheEntries), d.traits.Normalise)
		c.Caching = &cacheRules{request: wanted, driver: d}
	case !wanted.noCache:
		c.Share = origin.Share
	}
}

// callerOf returns whose credentials the base adds to req, if that is known.
func (t *Transport) callerOf(req *http.Request) (caller string, known bool) {
	if t.options.Caller == nil {
		return "", t.base.addsNothing() && isHTTP(req)
	}
	caller = t.options.Caller(req)
	return caller, caller != ""
}

// isPrivate reports whether a response is for its own call alone, though others have the same key.
func (c *call) isPrivate(raw *http.Response) bool {
	if c.alone || len(raw.Header["Set-Cookie"]) > 0 || c.addedUnseen(raw) {
		return true
	}
	for name := range listItems(raw.Header["Vary"]) {
		if name == "*" || slices.Contains(unkeyed, name) || c.baseMayVary(raw, name) {
			return true
		}
	}
	return false
}

// addedUnseen reports whether a plain base changed the request's headers after all, as a
// RoundTripper given to its RegisterProtocol may.
func (c *call) addedUnseen(raw *http.Response) bool {
	t := c.driver.t
	_, plain := t.options.Base.(*http.Transport)
	return plain && t.options.Caller == nil && raw.Request != nil && !maps.EqualFunc(raw.Request.Header, c.req.Header, slices.Equal)
}

// baseMayVary reports whether the base may give the next call of the same caller another
// value for a header. Tracing libraries take Baggage from the context.
func (c *call) baseMayVary(raw *http.Response, name string) bool {
	if c.driver.t.base.addsNothing() || name == "authorization" || name == "cookie" {
		return false
	}
	return name == "baggage" || raw.Request != nil && !slices.Equal(raw.Request.Header.Values(name), c.req.Header.Values(name))
}

// shareKey is equal for requests that may be given one answer. It is a digest, so
// that a cache holds no credentials.
func shareKey(req *http.Request, caller string, version uint64, normalised []string) string {
	text := binary.AppendUvarint(make([]byte, 0, 512), version)
	add := func(part string) { text = append(binary.AppendUvarint(text, uint64(len(part))), part...) }
	u := *req.URL
	u.RawQuery, u.Fragment = normalise(u.RawQuery, normalised), ""
	add(caller)
	add(req.Method)
	add(req.Host)
	add(u.String())
	for _, name := range slices.Sorted(maps.Keys(req.Header)) {
		lower := strings.ToLower(name)
		if slices.Contains(unkeyed, lower) {
			continue
		}
		for _, value := range req.Header[name] {
			add(lower)
			add(value)
		}
	}
	sum := sha256.Sum256(text)
	return string(sum[:])
}

// normalise trims and lower-cases the values of the named parameters, and leaves
// every other byte of the query as it is.
func normalise(query string, names []string) string {
	if len(names) == 0 {
		return query
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(rawName)
		value, valueErr := url.QueryUnescape(rawValue)
		if nameErr == nil && valueErr == nil && slices.Contains(names, name) && utf8.ValidString(value) {
			pairs[i] = rawName + "=" + url.QueryEscape(strings.ToLower(strings.TrimSpace(value)))
		}
	}
	return strings.Join(pairs, "&")
}
