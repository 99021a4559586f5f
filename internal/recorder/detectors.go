package recorder

import (
	"slices"
	"time"

	"github.com/herdlab/herdlab/results"
)

// detectors gather a trial's evidence as the Recorder is fed.
type detectors struct {
	perCall  [len(callDetectors)]results.Evidence
	restarts restarts
	flood    flood
	crest    crest
	swells   swells
	closing  closing
}

// callDetectors each return the number of the first attempt at fault, or 0.
var callDetectors = [...]struct {
	kind   results.FindingKind
	detect func(*results.Trace) int
}{
	{results.DuplicateWrites, SecondCommit},
	{results.ChangedKeys, ChangedKey},
	{results.StackedRetries, restartedLayer},
	{results.EarlyRetries, func(t *results.Trace) int { return EarlyRetry(t, timerSlack) }},
	{results.PermanentRetries, PermanentRetry},
}

// timerSlack forgives the runtimes whose timers can fire a little early.
const timerSlack = 5 * time.Millisecond

func (d *detectors) release(c *Call, sees results.Observed) {
	t := &c.trace
	d.closing.offer(t)
	d.flood.example.offer(c)
	if t.Sent < 2 {
		return
	}
	d.crest.example.offer(c)
	for i := range callDetectors {
		count(&d.perCall[i], callDetectors[i].kind, t, callDetectors[i].detect(t))
	}
	if !sees.Layers {
		d.restarts.offer(t)
	}
}

func (r *Recorder) finishEvidence(s *results.Strategy) {
	d := &r.detectors
	s.AddEvidence(d.perCall[:]...)
	s.AddEvidence(d.restarts.evidence(), d.flood.evidence(), r.waves(), r.aftermath(s.Trials[0].Recovery != nil))
}

// witness keeps the trace of a call that is picked while still in progress.
type witness struct {
	call    *Call
	trace   *results.Trace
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

func clone(t *results.Trace) results.Trace {
	c := *t
	c.Attempts = append([]results.Attempt(nil), t.Attempts...)
	c.Decisions = append([]results.Decision(nil), t.Decisions...)
	return c
}

// maxTraced is the most attempts, and the most decisions, that a trace holds.
const maxTraced = 100

func newTimeline(s *results.Scenario) results.Timeline {
	t := results.Timeline{Step: results.PeakWindow}
	for s.Horizon()/t.Step >= results.MaxSteps {
		t.Step = results.Coarser(t.Step)
	}
	t.Resize(int((s.Duration + t.Step - 1) / t.Step))
	return t
}

func bystander(list *[]results.Bystander, name string) *results.Bystander {
	i := slices.IndexFunc(*list, func(b results.Bystander) bool { return b.Name == name })
	if i < 0 {
		i, *list = len(*list), append(*list, results.Bystander{Name: name})
	}
	return &(*list)[i]
}

func total(values []int64) (n int64) {
	for _, v := range values {
		n += v
	}
	return n
}
