package fakeprovider

import "github.com/herdlab/herdlab/internal/keyhash"

// Key is an IP address, API key, user or endpoint path that a scenario names. It
// may be a credential, so a saved run has a label in its place.
type Key string

func (k Key) hash() uint64 { return keyhash.OfName(string(k)) }
