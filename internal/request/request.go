// Package request classifies an HTTP request. The transport, the provider and the
// observer of real clients all use these rules, so they cannot disagree.
package request

import (
	"net/http"
	"strings"
)

// KeyHeader is the standard header for an idempotency key.
const KeyHeader = "Idempotency-Key"

// IsWrite reports whether a request with this method may change something. An empty
// method means GET, as in net/http.
func IsWrite(method string) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return false
	}
	return true
}

// IsIdempotent reports whether HTTP defines a repeat of this method as harmless.
func IsIdempotent(method string) bool {
	return !IsWrite(method) || method == http.MethodPut || method == http.MethodDelete
}

// IdempotencyKey returns a request's idempotency key without its quotes, or "". It
// takes KeyHeader, or else a vendor's spelling such as X-Idempotency-Key.
func IdempotencyKey(header http.Header) string {
	name := KeyHeader
	if len(header[name]) == 0 {
		name = vendorKeyHeader(header)
	}
	if values := header[name]; len(values) > 0 {
		return strings.Trim(values[0], `"`)
	}
	return ""
}

// vendorKeyHeader returns the first name, alphabetically, that mentions idempotency.
func vendorKeyHeader(header http.Header) (found string) {
	for name := range header {
		mentions := strings.Contains(name, "dempoten") || strings.Contains(name, "DEMPOTEN")
		if mentions && (found == "" || name < found) {
			found = name
		}
	}
	return found
}
