package fakeprovider

import "github.com/herdlab/herdlab/internal/keyhash"

// KeyOf is keyhash.Of.
//
//go:fix inline
func KeyOf[T string | []byte](text T) uint64 { return keyhash.Of(text) }

// Fingerprint is keyhash.OfName.
//
//go:fix inline
func Fingerprint[T string | []byte](name T) uint64 { return keyhash.OfName(name) }
