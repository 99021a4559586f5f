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

	"github.com/herdlab/herdlab/internal/sockets"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/live"
	"github.com/herdlab/herdlab/scenarios/serve"
)

const (
	// An app that has refused every connection for goneAfter is taken for dead.
	goneAfter = 5 * time.Second
	// A trial ends once the provider has had no counted attempt for quiet.
	quiet = 250 * time.Millisecond
)

// door sends one trial's calls to an app. The trial keeps the schedule, and the
// provider the record.
type door struct {
	*rehearsal
	turn     *turn
	joins    *joiner
	needBody bool

	provider *serve.Provider
	pool     *live.Pool
	trial    *live.Trial
	watch    *watch
	calling  context.Context // ends with the trial
	stop     context.CancelCauseFunc

	mu       sync.Mutex
	failures map[string]int64 // of counted calls, by status or cause
	// refusing is when the app began to refuse connections, if it has not answered since.
	refusing *time.Duration
}

func newDoor(r *rehearsal, t *turn) *door {
	return &door{
		rehearsal: r, turn: t, needBody: r.Answers.needBody(), failures: map[string]int64{},
		joins: &joiner{marks: &r.marks, turn: t.serial, open: map[int64]struct{}{}, sharers: map[mark][]*sharer{}},
	}
}

// open runs the trial, and returns its record of the front door.
func (d *door) open(ctx context.Context, stop context.CancelCauseFunc) (*results.Strategy, error) {
	defer d.pool.Close()
	t := d.turn
	start := d.timeZero(t)
	d.provider.SetStart(start)
	// Closing traffic is sent only if its attempts can be told from the counted ones.
	d.trial = d.newTrial(t, start, func(a *scenarios.Arrival) bool { return a.Counted || a.Tenant != 0 || d.joins.joins() })

	// Bystanders are other customers of the provider, and go to it directly.
	bystanders, err := d.trial.Clients(d.scenario.Stacks()[0], d.provider.Transport(), true)
	if err != nil {
		return nil, err
	}
	direct := live.ProviderTarget("http://provider.test")

	var hangUp context.CancelFunc
	d.calling, hangUp = context.WithCancel(context.Background())
	defer hangUp()
	d.stop = stop
	d.watch = &watch{plan: d.Plan, trial: d.trial, wire: func() (int64, int64) {
		counts := d.provider.Counts()
		return counts.Attempts, counts.Throttled
	}}
	d.watch.attack(ctx, t, stop, live.Attack{
		Target: func(c *live.Call, target *vegeta.Target) {
			if c.Tenant != 0 {
				direct(c, target)
				return
			}
			target.Header[serve.TraceHeader] = []string{d.marks.traceparent(d.marks.call(t.serial, c))}
			d.fill(t, c, target)
		},
		Send: func(c *live.Call, req *http.Request) (*http.Response, error) {
			if c.Tenant != 0 {
				return bystanders.Send(c, req)
			}
			return d.send(c, req)
		},
		Stop: func() {
			hangUp()
			bystanders.Close()
		},
	})
	d.linger(ctx)
	if d.refusing != nil && knock(ctx, t.requests.hosts[0]) != nil {
		stop(d.gone())
	}
	return t.finish(ctx, d.trial, d.pool), nil
}

// send makes one call.
func (d *door) send(c *live.Call, req *http.Request) (*http.Response, error) {
	d.joins.begun.Store(true)
	if c.Number != 0 {
		d.provider.Begin(c.Number, c.At, d.trial.Now()-c.At)
	}
	seen, sharer := d.watch.begin(c), d.joins.begin(c)
	ctx := d.calling
	if d.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d.Timeout)
		defer cancel()
	}
	resp, outcome, err := d.exchange(req.WithContext(ctx))
	now := d.trial.Now()
	switch {
	case err != nil && d.calling.Err() != nil:
		now, outcome = min(now, d.scenario.Horizon()), results.Unfinished
	case err != nil && sockets.Shortage(err) != "":
		outcome = results.NotSent
	default:
		d.note(c, now, resp, outcome, err)
	}
	d.joins.end(c, sharer)
	d.watch.end(seen, now, outcome)
	if c.Number != 0 {
		d.provider.End(c.Number, now, outcome)
	}
	d.trial.End(c, now, outcome)
	d.trial.Release(c)
	return resp, err
}

// exchange reads the whole response, since a call is not answered before that.
func (d *door) exchange(req *http.Request) (*http.Response, results.Outcome, error) {
	resp, err := d.pool.RoundTrip(req)
	if err != nil {
		return nil, results.Failed, err
	}
	defer resp.Body.Close()
	var body []byte
	if d.needBody {
		body, err = io.ReadAll(io.LimitReader(resp.Body, maxMatched))
	}
	if err == nil {
		_, err = io.Copy(io.Discard, resp.Body)
	}
	if err != nil {
		return nil, results.Failed, err
	}
	resp.Body = http.NoBody
	return resp, d.Answers.outcome(resp, body), nil
}

// note remembers why calls fail, and stops the trial if the app has gone.
func (d *door) note(c *live.Call, now time.Duration, resp *http.Response, outcome results.Outcome, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var cause string
	switch op, _ := errors.AsType[*net.OpError](err); {
	case err == nil:
		if d.refusing = nil; outcome != results.Failed {
			return
		}
		cause = "status " + strconv.Itoa(resp.StatusCode)
	case op != nil && op.Op == "dial" && op.Timeout(): // it is there, and too busy to accept
		cause = "no connection in time"
	case errors.Is(err, context.DeadlineExceeded):
		cause = "a timeout"
	case op != nil && op.Op == "dial":
		cause, d.refusing = "a refused connection", cmp.Or(d.refusing, new(now))
		if now-*d.refusing > goneAfter {
			d.stop(d.gone())
		}
	default:
		cause = "a broken connection"
	}
	if c.Number != 0 {
		d.failures[cause]++
	}
}

func (d *door) gone() error {
	return stopped{fmt.Errorf("the app stopped taking connections at %s, and did not come back", moment(*d.refusing))}
}

// linger waits for the attempts that an app makes after it has answered: briefly,
// or to the horizon for an app that has shown that it works so.
func (d *door) linger(ctx context.Context) {
	for seen := int64(-1); d.trial.Now() < d.scenario.Horizon(); {
		attempts := d.provider.Counts().Attempts
		if attempts == seen && !d.joins.background.Load() || !sleep(ctx, quiet) {
			return
		}
		seen = attempts
	}
}

// explain says what a reader would otherwise get wrong about a trial's figures.
func (d *door) explain(counts *results.Counts, joined bool) (notes []string) {
	note := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	answered, served := counts.Outcomes[results.OK]+counts.Outcomes[results.Late], counts.Attempts-counts.Throttled-counts.Failures
	switch {
	case counts.Attempts == 0 && counts.Calls > 0:
		note("The app never called the provider, so it met none of the scenario's limits and faults. Point it at the provider's URL.")
	case !joined:
		note("To join attempts to calls, put {id} or {email} where the app passes it on to the provider, or have it propagate traceparent.")
	}
	if counts.Attempts > 0 && (answered-served)*100 > answered {
		note("The app gave %s, and the provider only %s. Unless the rest came from a cache or a batch, mark them with --fallback.",
			render.Plural(answered, "real answer"), render.Count(served))
	}
	notes = append(notes, d.explainFailures()...)
	if closing := d.joins.closing.Load(); closing > 0 {
		note("The uncounted calls that kept up the load at the end made %s, which the app's own count will include.", render.Plural(closing, "more attempt"))
	}
	return notes
}

func (d *door) explainFailures() []string {
	if len(d.failures) == 0 {
		return nil
	}
	causes := slices.SortedFunc(maps.Keys(d.failures), func(a, b string) int {
		return cmp.Or(cmp.Compare(d.failures[b], d.failures[a]), strings.Compare(a, b))
	})
	causes = causes[:min(len(causes), 5)]
	for i, cause := range causes {
		causes[i] = fmt.Sprintf("%s (%s)", cause, render.Count(d.failures[cause]))
	}
	return []string{fmt.Sprintf("Calls failed at the front door with %s.", render.Join(causes))}
}
