package fakeprovider_test

import (
	"flag"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	fp "github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/settings"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

// TestMain seeds the property tests. Pass -rapid.seed=0 to explore at random.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func load(t testing.TB, yaml string) fp.Config {
	t.Helper()
	var cfg fp.Config
	if err := settings.Decode("provider.yaml", []byte("{"+yaml+"}"), &cfg); err != nil {
		t.Fatal(err)
	}
	return cfg
}

// rig drives a provider, with no network delay unless its Config has one.
type rig struct {
	*fp.Provider
	t    testing.TB
	sent uint64
}

// trip is an attempt and the callbacks that it got.
type trip struct {
	fp.Attempt
	responded, done int
}

func newRig(t testing.TB, yaml string) *rig { return newRigWith(t, yaml, fp.Options{}) }

func newRigWith(t testing.TB, yaml string, opts fp.Options) *rig {
	t.Helper()
	opts.Respond = func(a *fp.Attempt) { a.Data.(*trip).responded++ }
	opts.Done = func(a *fp.Attempt) { a.Data.(*trip).done++ }
	return &rig{Provider: fp.New(load(t, yaml), 1, opts), t: t}
}

// send sends an attempt, of a new call unless the request has its own luck.
func (r *rig) send(at time.Duration, req fp.Request) *trip {
	r.sent++
	if req.Luck == 0 {
		req.Luck = r.sent
	}
	tr := &trip{}
	tr.Request, tr.Data = req, tr
	r.Advance(at)
	r.Arrive(at, &tr.Attempt)
	return tr
}

func (r *rig) read(at time.Duration) *trip { return r.send(at, fp.Request{}) }

// series sends n like requests, gap apart.
func (r *rig) series(n int, from, gap time.Duration, req fp.Request) []*trip {
	trips := make([]*trip, n)
	for i := range trips {
		trips[i] = r.send(from+time.Duration(i)*gap, req)
	}
	return trips
}

func (r *rig) reads(n int, from, gap time.Duration) []*trip {
	return r.series(n, from, gap, fp.Request{})
}

func (r *rig) abandon(at time.Duration, tr *trip) {
	r.Advance(at)
	r.Abandon(at, &tr.Attempt)
}

func (r *rig) drain() { r.Advance(fp.Never) }

// String is what the client saw and when, such as "429@20ms".
func (tr *trip) String() string {
	switch {
	case tr.done == 0:
		return "pending"
	case tr.responded == 0:
		return fmt.Sprintf("abandoned@%v", tr.Report.Ended)
	case tr.Response.Failure != fp.Intact:
		return fmt.Sprintf("%v@%v", tr.Response.Failure, tr.Report.Ended)
	}
	return fmt.Sprintf("%d@%v", tr.Response.Status, tr.Report.Ended)
}

// expect runs the provider dry and compares what the clients saw.
func (r *rig) expect(want string, trips ...*trip) {
	r.t.Helper()
	r.drain()
	if got := strings.Trim(fmt.Sprint(trips), "[]"); got != want {
		r.t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func (r *rig) count(status int, trips []*trip) (n int) {
	r.drain()
	for _, tr := range trips {
		if tr.Response.Status == status {
			n++
		}
	}
	return n
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func near(t testing.TB, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s = %.6g, want %.6g ± %.2g", what, got, want, tolerance)
	}
}
