package fakeprovider

import (
	"net/netip"

	"github.com/herdlab/herdlab/internal/keyhash"
)

// Key is an IP address, API key, user or endpoint path that a scenario names.
//
// A scenario is saved with its run, and no length or shape tells a label from a
// real credential. So a key is written back as its fingerprint, in a form that
// matches the same attempts when it is read again.
type Key string

// MarshalText returns the key's fingerprint, or the key if it is an IP address.
func (k Key) MarshalText() ([]byte, error) {
	if _, err := netip.ParseAddr(string(k)); err == nil || k == "" {
		return []byte(k), nil
	}
	return []byte(keyhash.Saved(string(k))), nil
}

// UnmarshalText takes any text as a key.
func (k *Key) UnmarshalText(text []byte) error {
	*k = Key(text)
	return nil
}

func (k Key) hash() uint64 { return keyhash.OfName(string(k)) }
