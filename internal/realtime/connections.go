package realtime

import (
	"time"

	"github.com/herdlab/herdlab/internal/sockets"
	"github.com/herdlab/herdlab/scenarios"
)

// A driver opens connections before time zero: at most MaxWarm of them, and for at
// most WarmFor, as the server may take none.
const (
	MaxWarm = 10_000
	WarmFor = 10 * time.Second
)

// Connections returns how many to open before a trial: the most calls that arrive in
// any 100 ms. It is at most MaxWarm, and leaves most file descriptors free.
func Connections(s *scenarios.Scenario, seed uint64) int {
	const window = 100 * time.Millisecond
	const sample = 2_000_000 // calls; the pool has grown by itself long before
	var recent []time.Duration
	most, limit := 1, min(MaxWarm, sockets.Limit()/4)
	arrivals := s.Arrivals(seed)
	for n := 0; n < sample && most < limit && arrivals.Next() < s.Duration; n++ {
		at := arrivals.Pop().At
		for len(recent) > 0 && recent[0] <= at-window {
			recent = recent[1:]
		}
		recent = append(recent, at)
		most = max(most, len(recent))
	}
	return most
}
