package fakeprovider

import (
	"fmt"
	"net/netip"
	"strconv"
)

// KeyOf returns the fingerprint (FNV-1a) of a name or payload, or 0 if it is empty.
func KeyOf[T string | []byte](text T) uint64 {
	if len(text) == 0 {
		return 0
	}
	return extend(14695981039346656037, text)
}

// extend returns the fingerprint of a name, given that of its start and the rest.
func extend[T string | []byte](h uint64, rest T) uint64 {
	for i := range len(rest) {
		h = (h ^ uint64(rest[i])) * 1099511628211
	}
	return h
}

// Key is an IP address, API key, user or endpoint path that a scenario names.
//
// A scenario is saved with its run, and no length or shape tells a label from a
// real credential. So a key is written back as its fingerprint, in a form that
// matches the same attempts when it is read again.
type Key string

const (
	fingerprintPrefix = "fingerprint-"
	fingerprintLength = len(fingerprintPrefix) + 16
)

// MarshalText returns the key's fingerprint, or the key if it is an IP address.
func (k Key) MarshalText() ([]byte, error) {
	if _, err := netip.ParseAddr(string(k)); err == nil || k == "" {
		return []byte(k), nil
	}
	return fmt.Appendf(nil, "%s%016x", fingerprintPrefix, Fingerprint(string(k))), nil
}

// UnmarshalText takes any text as a key.
func (k *Key) UnmarshalText(text []byte) error {
	*k = Key(text)
	return nil
}

// Fingerprint is KeyOf for a name that may start with a [Key] that was written back.
func Fingerprint[T string | []byte](name T) uint64 {
	if len(name) >= fingerprintLength && string(name[:len(fingerprintPrefix)]) == fingerprintPrefix {
		if h, err := strconv.ParseUint(string(name[len(fingerprintPrefix):fingerprintLength]), 16, 64); err == nil {
			return extend(h, name[fingerprintLength:])
		}
	}
	return KeyOf(name)
}
