package fakeprovider

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// KeyOf returns the fingerprint (FNV-1a) of a name or payload, or 0 if it is empty.
func KeyOf[T string | []byte](text T) uint64 {
	if len(text) == 0 {
		return 0
	}
	h := uint64(14695981039346656037)
	for i := range len(text) {
		h = (h ^ uint64(text[i])) * 1099511628211
	}
	return h
}

// Key is an IP address, API key, user or endpoint path in a Tier.
//
// A scenario is saved with its run, and a tier may name a real credential. So
// a key long enough to be one is written back as its fingerprint, in a form
// that matches the same attempts when it is read again.
type Key string

const (
	fingerprintPrefix = "fingerprint-"
	shortestSecret    = 16
)

// MarshalText returns the key, or its fingerprint if it may be a secret.
func (k Key) MarshalText() ([]byte, error) {
	if _, err := netip.ParseAddr(string(k)); err == nil || len(k) < shortestSecret || k[0] == '/' {
		return []byte(k), nil
	}
	return fmt.Appendf(nil, "%s%016x", fingerprintPrefix, k.fingerprint()), nil
}

// UnmarshalText takes any text as a key.
func (k *Key) UnmarshalText(text []byte) error {
	*k = Key(text)
	return nil
}

func (k Key) fingerprint() uint64 {
	if digits, ok := strings.CutPrefix(string(k), fingerprintPrefix); ok {
		if n, err := strconv.ParseUint(digits, 16, 64); err == nil {
			return n
		}
	}
	return KeyOf(string(k))
}
