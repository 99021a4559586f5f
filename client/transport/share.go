package transport

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

// tracing lists the headers that differ on every request and cannot change the
// answer. Any other may be a credential, however like these its name is, so it
// is in the key.
var tracing = []string{
	"traceparent", "tracestate", "baggage", "uber-trace-id", "sentry-trace", "x-amzn-trace-id", "x-cloud-trace-context",
	"b3", "x-b3-traceid", "x-b3-spanid", "x-b3-parentspanid", "x-b3-sampled", "x-b3-flags",
	"x-datadog-trace-id", "x-datadog-parent-id", "x-datadog-sampling-priority", "x-datadog-origin", "x-datadog-tags",
	"x-request-id", "request-id", "x-correlation-id", "x-vegeta-seq", "x-vegeta-attack",
}

// shareable reports whether cache, dedupe and hedge may apply to req.
func shareable(req *http.Request) bool {
	if req.Method != "" && req.Method != http.MethodGet && req.Method != http.MethodHead {
		return false
	}
	return !hasBody(req) && req.Header.Get("Upgrade") == "" && !forbidsCaching(req.Header)
}

func forbidsCaching(header http.Header) bool {
	control := strings.ToLower(strings.Join(header["Cache-Control"], ","))
	return strings.Contains(control, "no-cache") || strings.Contains(control, "no-store")
}

// shareKey is equal for requests that may be given one answer. It is a digest, so
// that a cache holds no credentials.
func shareKey(req *http.Request, normalised []string) string {
	text := make([]byte, 0, 512)
	add := func(part string) { text = append(binary.AppendUvarint(text, uint64(len(part))), part...) }
	u := *req.URL
	u.RawQuery, u.Fragment = normalise(u.RawQuery, normalised), ""
	add(req.Method)
	add(req.Host)
	add(u.String())
	for _, name := range slices.Sorted(maps.Keys(req.Header)) {
		lower := strings.ToLower(name)
		if slices.Contains(tracing, lower) {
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
