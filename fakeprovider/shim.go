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

// Form is string.
//
//go:fix inline
type Form = string

// Fixed is the default of Delay.Dist: leave it out.
const Fixed = fixed

// XRateLimitEpoch is replaced by Config.SendsDates.
const XRateLimitEpoch = xRateLimitEpoch
