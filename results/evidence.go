package results

import (
	"slices"
	"time"
)

// FindingKind names something that can be seen to go wrong.
type FindingKind string

// The findings, gravest first.
const (
	Collapse         FindingKind = "collapse"
	DuplicateWrites  FindingKind = "duplicate-writes"
	ChangedKeys      FindingKind = "changed-keys"
	StuckBreaker     FindingKind = "stuck-breaker"
	Waves            FindingKind = "waves"
	StackedRetries   FindingKind = "stacked-retries"
	HalfOpenFlood    FindingKind = "half-open-flood"
	EarlyRetries     FindingKind = "early-retries"
	PermanentRetries FindingKind = "permanent-retries"
)

// Evidence is what one detector saw. All but Count is about one example.
type Evidence struct {
	Kind FindingKind `json:"kind"`
	// Count is of calls, or of waves, floods or trials, as the kind implies.
	Count int64 `json:"count"`
	// At is when the largest wave or flood came. For a collapse or a stuck
	// breaker it starts the closing stretch of arrivals that was measured.
	At time.Duration `json:"at,omitempty"`
	// Size is the retries in one PeakWindow of a wave, the attempts in a flood,
	// or the success in the closing stretch. Normal is the mean first attempts in
	// a PeakWindow for a wave, or the success before the disturbance.
	Size   float64 `json:"size,omitempty"`
	Normal float64 `json:"normal,omitempty"`
	// Example is a call that shows it, and Attempt the number of the attempt to
	// look at, or 0.
	Example *Trace `json:"example,omitempty"`
	Attempt int    `json:"attempt,omitempty"`
}

// Found returns the evidence for a kind of finding, or nil if there is none.
func (s *Strategy) Found(kind FindingKind) *Evidence {
	if i := slices.IndexFunc(s.Evidence, func(e Evidence) bool { return e.Kind == kind }); i >= 0 {
		return &s.Evidence[i]
	}
	return nil
}

// addEvidence sums the counts, and keeps the earliest trial's example.
func (s *Strategy) addEvidence(more ...Evidence) {
	for _, e := range more {
		switch known := s.Found(e.Kind); {
		case e.Count == 0:
		case known == nil:
			s.Evidence = append(s.Evidence, e)
		case known.Example == nil && e.Example != nil:
			e.Count += known.Count
			*known = e
		default:
			known.Count += e.Count
		}
	}
}

// detectors gather a trial's evidence as the Recorder is fed.
type detectors struct {
	perCall  [len(callDetectors)]Evidence
	restarts restarts
	flood    flood
	crest    crest
	swells   swells
	closing  closing
}

// callDetectors each return the number of the first attempt at fault, or 0.
var callDetectors = [...]struct {
	kind   FindingKind
	detect func(*Trace) int
}{
	{DuplicateWrites, (*Trace).SecondCommit},
	{ChangedKeys, (*Trace).ChangedKey},
	{StackedRetries, (*Trace).restartedLayer},
	{EarlyRetries, func(t *Trace) int { return t.EarlyRetry(timerSlack) }},
	{PermanentRetries, (*Trace).PermanentRetry},
}

// timerSlack forgives the runtimes whose timers can fire a little early.
const timerSlack = 5 * time.Millisecond

func (d *detectors) release(c *Call, sees Sight) {
	t := &c.trace
	d.closing.offer(t)
	d.flood.example.offer(c)
	if t.Sent < 2 {
		return
	}
	d.crest.example.offer(c)
	for i := range callDetectors {
		d.perCall[i].count(callDetectors[i].kind, t, callDetectors[i].detect(t))
	}
	if !sees.Layers {
		d.restarts.offer(t)
	}
}

func (r *Recorder) finishEvidence(s *Strategy) {
	d := &r.detectors
	s.addEvidence(d.perCall[:]...)
	s.addEvidence(d.restarts.evidence(), d.flood.evidence(), r.waves(), r.aftermath(s.Trials[0].Recovery != nil))
}

// witness keeps the trace of a call that is picked while still in progress.
type witness struct {
	call    *Call
	trace   *Trace
	attempt int
}

func (w *witness) pick(c *Call) {
	if c != nil {
		w.call, w.attempt = c, c.trace.Sent
	}
}

func (w *witness) offer(c *Call) {
	if w.call == c {
		w.call = nil
		overwrite(&w.trace, &c.trace)
	}
}
