package recorder

import (
	"time"

	"github.com/herdlab/herdlab/results"
)

// Habits is replaced by Options.RealClient and Options.ClientDeadline.
type Habits struct {
	Deadline time.Duration
	instant  instantDetector
	overdue  detector
}

func (h *Habits) See(c *Call) {
	if c == nil || !c.ended {
		return
	}
	if h.overdue == nil {
		h.instant.enabled, h.overdue = true, newOverdueDetector(h.Deadline)
	}
	h.instant.retried(&c.trace)
	h.overdue.(retriedListener).retried(&c.trace)
}

func (h *Habits) AddTo(s *results.Strategy) {
	if h.overdue != nil {
		s.AddEvidence(h.instant.evidence(nil), h.overdue.evidence(nil))
	}
}
