package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/herdlab/herdlab/cmd/internal/monitor"
	"github.com/herdlab/herdlab/cmd/internal/remote"
	"github.com/herdlab/herdlab/cmd/internal/requests"
	"github.com/herdlab/herdlab/internal/observer"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/sockets"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios/live"
)

// An app that has refused every connection for goneAfter is taken for dead.
const goneAfter = 5 * time.Second

// appCaller sends one trial's calls to an app, and gives each its outcome.
type appCaller struct {
	rehearsal *rehearsal
	trial     *remote.Trial
	needBody  bool
	// ended, if set, is told of each outcome before the trial is.
	ended func(c *live.Call, now time.Duration, outcome results.Outcome)
	// hangUp cancels calling, and so every call in progress.
	calling context.Context
	hangUp  func()

	mu       sync.Mutex
	failures map[string]int64 // of counted calls, by status or cause
	// refusing is when the app began to refuse connections, if it has not answered since.
	refusing *time.Duration
}

func (r *rehearsal) newCaller(t *remote.Trial) *appCaller {
	a := &appCaller{rehearsal: r, trial: t, needBody: r.Answers.needBody(), failures: map[string]int64{}}
	a.calling, a.hangUp = context.WithCancel(context.Background())
	return a
}

func (a *appCaller) target(c *live.Call, target *requests.Request) {
	target.Header[observer.TraceHeader] = []string{a.trial.Marks.Traceparent(a.trial.Serial, c)}
	a.trial.Fill(c, target)
}

// send makes one call.
func (a *appCaller) send(c *live.Call, req *http.Request) (*http.Response, error) {
	ctx := a.calling
	if timeout := a.rehearsal.Timeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	resp, outcome, err := a.exchange(req.WithContext(ctx))
	now := a.trial.Live.Now()
	switch {
	case err != nil && a.calling.Err() != nil:
		now = min(now, a.rehearsal.scenario.Horizon())
		outcome = results.Unfinished
	case err != nil && sockets.Shortage(err) != "":
		outcome = results.NotSent
	default:
		a.noteFailure(c, now, resp, outcome, err)
	}
	if a.ended != nil {
		a.ended(c, now, outcome)
	}
	a.trial.Live.End(c, now, outcome)
	a.trial.Live.Release(c)
	return resp, err
}

// exchange reads the whole response, since a call is not answered before that.
func (a *appCaller) exchange(req *http.Request) (*http.Response, results.Outcome, error) {
	resp, err := a.trial.Pool.RoundTrip(req)
	if err != nil {
		return nil, results.Failed, err
	}
	defer resp.Body.Close()
	var body []byte
	if a.needBody {
		body, err = io.ReadAll(io.LimitReader(resp.Body, maxMatched))
	}
	if err == nil {
		_, err = io.Copy(io.Discard, resp.Body)
	}
	if err != nil {
		return nil, results.Failed, err
	}
	resp.Body = http.NoBody
	return resp, a.rehearsal.Answers.outcome(resp, body), nil
}

// noteFailure remembers why calls fail, and stops the trial if the app has gone.
func (a *appCaller) noteFailure(c *live.Call, now time.Duration, resp *http.Response, outcome results.Outcome, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var cause string
	switch op, _ := errors.AsType[*net.OpError](err); {
	case err == nil:
		a.refusing = nil
		if outcome != results.Failed {
			return
		}
		cause = "status " + strconv.Itoa(resp.StatusCode)
	case op != nil && op.Op == "dial" && op.Timeout(): // it is there, and too busy to accept
		cause = "no connection in time"
	case errors.Is(err, context.DeadlineExceeded):
		cause = "a timeout"
	case op != nil && op.Op == "dial":
		cause = "a refused connection"
		a.refusing = cmp.Or(a.refusing, &now)
		if now-*a.refusing > goneAfter {
			a.stopAsGone()
		}
	default:
		cause = "a broken connection"
	}
	if c.Number != 0 {
		a.failures[cause]++
	}
}

func (a *appCaller) stopAsGone() {
	a.trial.Stop(fmt.Errorf("the app stopped taking connections at %s, and did not come back", monitor.Moment(*a.refusing)))
}

// finish ends the trial, as invalid if the app is still refusing connections.
func (a *appCaller) finish(ctx context.Context) {
	if a.refusing != nil && a.trial.Probe(ctx) != nil {
		a.stopAsGone()
	}
	a.trial.Finish(ctx)
}

func (a *appCaller) explainFailures() []string {
	if len(a.failures) == 0 {
		return nil
	}
	causes := slices.SortedFunc(maps.Keys(a.failures), func(x, y string) int {
		return cmp.Or(cmp.Compare(a.failures[y], a.failures[x]), strings.Compare(x, y))
	})
	causes = causes[:min(len(causes), 5)]
	for i, cause := range causes {
		causes[i] = fmt.Sprintf("%s (%s)", cause, render.Count(a.failures[cause]))
	}
	return []string{fmt.Sprintf("Calls failed at the front door with %s.", render.Join(causes))}
}
