package live

import (
	"context"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/herdlab/herdlab/internal/realtime"
)

// After yieldEvery calls the pacer lets the workers run. One that had fallen behind
// would otherwise start a new worker for every call, and fall further.
const yieldEvery = 32

// With a tiny heap the collector runs every few hundred calls, and shrinks the workers'
// stacks each time. So an attack holds a ballast, until it has largeHeap calls in
// progress. At 10,000 calls/s that saves about 7% of the CPU time, for 12 MB.
const (
	ballastSize = 12 << 20
	largeHeap   = 1000
)

// Attack says how vegeta is to send a trial's calls.
type Attack struct {
	// Name is the Attack of each vegeta Result.
	Name string
	// Target fills in a call's request, given a target with an empty Header that it
	// may add to. It is called from many goroutines.
	Target func(*Call, *vegeta.Target)
	// Send makes the call, in a goroutine of its own, and sees that the trial is
	// told of its End and Release. It owns the request, and must give it a context
	// to make it stop. Redirects are not followed.
	Send func(*Call, *http.Request) (*http.Response, error)
	// Stop is called once the trial is over, and must make every Send return:
	// vegeta cannot interrupt a request.
	Stop func()
	// Results, if set, is given vegeta's result for each call that the strategy is
	// judged on, without its body, one at a time. Its URL may hold secrets.
	Results func(*vegeta.Result)
}

// ProviderTarget returns an [Attack.Target] for the fake provider at the base URL:
// a validation for a read, and a sign-up for a write.
func ProviderTarget(base string) func(*Call, *vegeta.Target) {
	return func(c *Call, target *vegeta.Target) {
		target.Method, target.URL, target.Body = realtime.ProviderRequest(c, base, target.Header)
	}
}

// Attack sends the trial's calls through a vegeta Attacker, and returns when the
// trial is over and every Send has returned.
func (t *Trial) Attack(ctx context.Context, a Attack) {
	r := &runningAttack{Attack: a, ctx: ctx, trial: t, ballast: make([]byte, ballastSize)}
	attacker := vegeta.NewAttacker(
		vegeta.Client(&http.Client{
			Transport:     r,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}),
		// Workers are added without limit: a cap would silently drop the calls that a
		// slow provider holds up.
		vegeta.Workers(1), vegeta.MaxBody(0),
	)
	for result := range attacker.Attack(r.target, r, 0, "") {
		if a.Results == nil {
			continue
		}
		if _, judged := r.judged.LoadAndDelete(result.Seq); judged {
			result.Attack = a.Name
			result.URL, _, _ = strings.Cut(result.URL, "#")
			a.Results(result)
		}
	}
}

// runningAttack is one Attack in progress: its pacer, its targeter and its RoundTripper.
type runningAttack struct {
	Attack
	ctx     context.Context
	trial   *Trial
	ballast []byte
	judged  sync.Map // holds the Seq of each result that is wanted

	mu  sync.Mutex
	due []*Call // paced, and not yet drawn by a worker
}

// Pace does the waiting itself, because nothing can interrupt vegeta's own sleep.
// Each return but the last has vegeta send exactly one call.
func (r *runningAttack) Pace(_ time.Duration, sent uint64) (wait time.Duration, stop bool) {
	if sent%yieldEvery == 0 {
		runtime.Gosched()
		if r.ballast != nil && r.trial.InProgress() > largeHeap {
			r.ballast = nil
		}
	}
	c := r.trial.Next(r.ctx)
	if c == nil {
		r.Stop()
		return 0, true
	}
	r.mu.Lock()
	r.due = append(r.due, c)
	r.mu.Unlock()
	return 0, false
}

// Rate completes vegeta.Pacer. An Attacker never asks.
func (r *runningAttack) Rate(time.Duration) float64 { return 0 }

func (r *runningAttack) target(target *vegeta.Target) error {
	r.mu.Lock()
	c := r.due[0]
	r.due[0] = nil
	r.due = r.due[1:]
	r.mu.Unlock()
	target.Header = http.Header{}
	r.Target(c, target)
	// The call's ID crosses vegeta as the fragment, which is never sent. X-Vegeta-Seq
	// would not do: targets are not drawn in the order of that number.
	address, _, _ := strings.Cut(target.URL, "#")
	target.URL = address + "#" + strconv.FormatUint(c.ID, 10)
	return nil
}

func (r *runningAttack) RoundTrip(req *http.Request) (*http.Response, error) {
	id, _ := strconv.ParseUint(req.URL.Fragment, 10, 64)
	req.URL.Fragment = ""
	c := r.trial.Call(id)
	r.trial.Started(c)
	if r.Results != nil && c.Number != 0 {
		seq, _ := strconv.ParseUint(req.Header.Get("X-Vegeta-Seq"), 10, 64)
		r.judged.Store(seq, nil)
	}
	return r.Send(c, req)
}
