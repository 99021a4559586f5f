package rehearse

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/scenarios/live"
)

// uncounted is the answer of callOf for an attempt that belongs in no figure.
const uncounted = -1

// joiner tells the provider which call each attempt of one trial belongs to. It is
// safe for concurrent use.
type joiner struct {
	marks *marker
	turn  int
	// marked and unmarked count the attempts since time zero, and closing those
	// that belong to uncounted calls.
	marked, unmarked, closing atomic.Int64
	begun                     atomic.Bool
	// background says that an attempt came after its call had ended.
	background atomic.Bool

	mu      sync.Mutex
	open    map[int64]struct{}
	sharers map[mark][]*sharer // the calls in progress about an address, or else the last
}

type sharer struct {
	number      int64
	sent, ended bool
}

func (j *joiner) begin(c *live.Call) (s *sharer) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if c.Number != 0 {
		j.open[c.Number] = struct{}{}
	}
	if j.marks.shared {
		m := addressMark(j.turn, c)
		s = &sharer{number: c.Number}
		j.sharers[m] = append(slices.DeleteFunc(j.sharers[m], func(s *sharer) bool { return s.ended }), s)
	}
	return s
}

func (j *joiner) end(c *live.Call, s *sharer) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if delete(j.open, c.Number); s != nil {
		s.ended = true
	}
}

// joins reports whether attempts have so far carried their calls' marks.
func (j *joiner) joins() bool { return j.marked.Load() > 20*j.unmarked.Load() }

// callOf suits serve.Options.CallOf.
func (j *joiner) callOf(r *http.Request, body []byte) int64 {
	m := j.marks.find(r, body)
	switch {
	case m == 0 && r.Header[server.AttemptHeader] != nil: // a bystander's
		return uncounted
	case m == 0:
		if j.begun.Load() { // and not the app's own check as it starts
			j.unmarked.Add(1)
		}
		return 0
	case !m.of(j.turn): // an earlier trial's, still retrying
		return uncounted
	}
	j.marked.Add(1)
	if number := j.number(m); number != 0 {
		return number
	}
	j.closing.Add(1)
	return uncounted
}

// number returns the counted call that a mark stands for, or 0.
func (j *joiner) number(m mark) (number int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if m.kind() == countedCall {
		number = m.number()
	} else if calls := j.sharers[m]; len(calls) > 0 {
		// Of several calls about one address, one that has yet to send is the likeliest.
		i := slices.IndexFunc(calls, func(s *sharer) bool { return !s.sent && !s.ended })
		if i < 0 {
			i = max(0, slices.IndexFunc(calls, func(s *sharer) bool { return !s.ended }))
		}
		number, calls[i].sent = calls[i].number, true
	}
	if _, open := j.open[number]; number != 0 && !open {
		j.background.Store(true)
	}
	return number
}
