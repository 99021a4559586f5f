// Package luck gives random draws that depend only on what they are for.
//
// A shared stream drifts apart between two strategies at the first extra
// retry. Deriving each draw from (seed, call, attempt, purpose) gives every
// strategy the same luck, in any order and on any number of cores.
package luck

import (
	"math"
	"math/bits"
)

// Source is a SplitMix64 stream. It is a small value: copy it to replay it.
// It satisfies math/rand/v2.Source, and is not safe for concurrent use.
type Source uint64

const golden = 0x9e3779b97f4a7c15

// Of returns the stream that belongs to the given seed and labels.
func Of(seed uint64, labels ...uint64) Source {
	s := Source(0).With(seed)
	for _, label := range labels {
		s = s.With(label)
	}
	return s
}

// With adds one more label: Of(seed, a).With(b) is Of(seed, a, b). A hot path
// can so derive what its streams have in common only once.
func (s Source) With(label uint64) Source { return Source(mix((uint64(s) ^ label) + golden)) }

func mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// Uint64 draws 64 bits.
func (s *Source) Uint64() uint64 {
	*s += golden
	return mix(uint64(*s))
}

// Float64 draws uniformly from [0, 1).
func (s *Source) Float64() float64 {
	return float64(s.Uint64()>>11) / (1 << 53)
}

// IntN draws uniformly from [0, n).
func (s *Source) IntN(n int) int {
	hi, _ := bits.Mul64(s.Uint64(), uint64(n))
	return int(hi)
}

// Exp draws from the exponential distribution with mean 1.
func (s *Source) Exp() float64 {
	return -math.Log(1 - s.Float64())
}

// Norm draws from the standard normal distribution.
func (s *Source) Norm() float64 {
	open := (float64(s.Uint64()>>12) + 0.5) / (1 << 52)
	return math.Sqrt2 * math.Erfinv(2*open-1)
}
