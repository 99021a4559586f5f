package fakeprovider

import (
	"time"

	"github.com/herdlab/herdlab/internal/luck"
)

// Draw returns the duration that the given random bits pick from d.
func (d *Delay) Draw(bits uint64) time.Duration {
	s := newSampler(*d)
	return s.draw(luck.Source(bits))
}
