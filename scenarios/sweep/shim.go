package sweep

import (
	"github.com/herdlab/herdlab/internal/axis"
	"github.com/herdlab/herdlab/internal/store"
)

// MaxValues is axis.MaxValues.
//
//go:fix inline
const MaxValues = axis.MaxValues

// ParseAxis is axis.Parse.
func ParseAxis(text string, points int) (Axis, error) {
	path, values, err := axis.Parse(text, points)
	return Axis{Path: path, Values: values}, err
}

// Doubts is InvalidReasons.
//
//go:fix inline
func (s *Summary) Doubts() []string { return s.InvalidReasons() }

// Kind is store.Sweep.
const Kind = "sweep"

// Encode is store.Encode.
//
//go:fix inline
func (r *Record) Encode() ([]byte, error) { return store.Encode(store.Sweep, r) }

// Decode is store.Unmarshal.
//
//go:fix inline
func Decode(data []byte) (*Record, error) {
	return store.Unmarshal(data, store.Sweep, (*Record).Validate)
}
