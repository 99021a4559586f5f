package rehearse

import (
	"bytes"
	"hash/maphash"
	"net/http"
	"slices"
	"sync"

	"github.com/herdlab/herdlab/cmd/internal/marks"
)

// keptAttempts is how many of the latest attempts an attemptLog holds, at least.
const keptAttempts = 1 << 13

// attempt is what the safety check needs of a request that reached the provider.
type attempt struct {
	Mark marks.Mark `json:"mark,omitempty"`
	// Step is a hash of the method and the path, if there is no mark.
	Step uint64 `json:"step,omitempty"`
}

// attemptPage is the end of an attemptLog.
type attemptPage struct {
	Attempts []attempt `json:"attempts"`
	// Next is where the following page starts.
	Next int `json:"next"`
	// Lost says that some of the attempts asked for are no longer held.
	Lost bool `json:"lost"`
}

// attemptLog holds the latest attempts. The zero value is ready, and safe for concurrent use.
type attemptLog struct {
	mu      sync.Mutex
	dropped int
	latest  []attempt
}

var stepSeed = maphash.MakeSeed()

// add leaves out an app's request for its own OAuth token, which does not show where
// the app then uses it.
func (l *attemptLog) add(r *http.Request, body []byte, mark marks.Mark) {
	if bytes.Contains(body, []byte("grant_type")) && bytes.Contains(body, []byte("client_credentials")) {
		return
	}
	a := attempt{Mark: mark}
	if mark == 0 {
		a.Step = maphash.Comparable(stepSeed, [2]string{r.Method, r.URL.Path})
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.latest) == 2*keptAttempts {
		l.latest = slices.Delete(l.latest, 0, keptAttempts)
		l.dropped += keptAttempts
	}
	l.latest = append(l.latest, a)
}

// since returns the attempts after the first so many.
func (l *attemptLog) since(first int) attemptPage {
	l.mu.Lock()
	defer l.mu.Unlock()
	start := min(max(first, l.dropped)-l.dropped, len(l.latest))
	return attemptPage{Attempts: slices.Clone(l.latest[start:]), Next: l.dropped + len(l.latest), Lost: first < l.dropped}
}
