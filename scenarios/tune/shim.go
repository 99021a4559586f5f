package tune

import "github.com/herdlab/herdlab/internal/store"

// Kind is store.Tune.
const Kind = "tune"

// Encode is store.Encode.
//
//go:fix inline
func (r *Record) Encode() ([]byte, error) { return store.Encode(store.Tune, r) }

// Decode is store.Unmarshal.
//
//go:fix inline
func Decode(data []byte) (*Record, error) {
	return store.Unmarshal(data, store.Tune, (*Record).Validate)
}
