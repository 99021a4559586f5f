//go:build e2e

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
)

// shardedScenario makes a wave that no one shard sees whole: of the burst, 20 are let
// in, and the others all come back a second later.
const shardedScenario = `name: spike
duration: 3s
deadline: 2s
traffic:
  - {rate: 20/s}
  - {burst: 150, at: 300ms, over: 30ms}
provider:
  limits: [{algorithm: token-bucket, rate: 100/s, burst: 20}]
client: {attempts: 2}
strategies: [backoff]
`

// arrivalsOf counts the calls of an undivided run of seed 1.
func arrivalsOf(t *testing.T, source string) (calls int64) {
	s, err := scenarios.Parse("", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	for arrivals := s.Arrivals(1); arrivals.Next() < s.Duration; calls++ {
		arrivals.Pop()
	}
	return calls
}

func inSeconds(n int64) string { return strconv.FormatInt(time.Now().Unix()+n+1, 10) }

// inParallel has GNU parallel run three shards of a command.
func (s *serveProcess) inParallel(args ...string) {
	s.Helper()
	args = append(append([]string{"--will-cite", "--quote", "--jobs", "3", "herdlab"}, args...), "--shard", "{}/3", "--out", "shards/{}", ":::", "0", "1", "2")
	cmd := exec.Command("parallel", args...)
	cmd.Dir, cmd.Env = s.dir, append(s.env(), "PARALLEL_HOME="+s.dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		s.Fatalf("parallel: %v\n%s", err, out)
	}
}

func TestE2ELiveShardsUnderGNUParallel(t *testing.T) {
	start := inSeconds(3)
	s := startServe(t, map[string]string{"spike.yaml": shardedScenario}, "spike.yaml", "--start-at", start)
	shard := []string{"run", "spike.yaml", "--provider-url", s.url + "/v1/validate?email={email}", "--start-at", start, "--expect", "amplification < 1.1"}
	s.inParallel(shard...)
	// As a restarted pod would. If it sent anything, the counts below would differ.
	s.herdlab(exitInvalid, "started late or been restarted", append(shard, "--shard", "1/3", "--out", "again")...)
	s.stop(syscall.SIGTERM, 0)
	s.herdlab(exitFailed, "amplification", "merge", "shards", "run", "--out", "merged")

	merged, served := s.saved("merged"), s.saved("run").Strategies[0].Trials[0]
	strategy := merged.Strategies[0]
	got := strategy.Trials[0]
	if want := arrivalsOf(t, shardedScenario); !merged.Valid() || got.Calls != want || got.Calls != served.Calls || got.Attempts != served.Attempts || got.Retries != served.Retries {
		t.Errorf("invalid %q, with %d arrivals\nmerged   %+v\nprovider %+v", merged.Invalid, want, got.Counts, served.Counts)
	}
	if got.RetryPeak < 60 || got.RetryPeak*10 < served.RetryPeak*7 || served.RetryPeak*10 < got.RetryPeak*7 || strategy.Found(results.Waves) == nil {
		t.Errorf("the retry peak is %d, and %d at the provider; evidence %+v", got.RetryPeak, served.RetryPeak, strategy.Evidence)
	}
	if !strategy.Sees.Provider || got.ServiceSeconds == 0 || len(merged.Scenario.Capacities) != 1 {
		t.Errorf("the provider's side is missing: %+v", merged.Scenario)
	}
	t.Logf("%d calls, %d attempts; peak %d and retry peak %d, and at the provider %d and %d", got.Calls, got.Attempts, got.Peak, got.RetryPeak, served.Peak, served.RetryPeak)

	s.herdlab(exitUsage, "shard 1/3 is there twice", "merge", "shards", "again")
	s.herdlab(exitInvalid, "shard 1/3: ", "merge", "shards/0", "again", "shards/2")
}

// retryingApp is a front door that asks its provider about an address, twice if it must.
type retryingApp struct {
	*httptest.Server
	provider        atomic.Value
	calls, attempts atomic.Int64
	checked         atomic.Bool
}

func startRetryingApp(t *testing.T, admits func(*http.Request) bool) *retryingApp {
	app, client := new(retryingApp), &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 500}}
	app.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		counted := int64(1)
		if !app.checked.Swap(true) { // the safety check's one call
			counted = 0
		}
		app.calls.Add(counted)
		for try, admitted := 0, admits(r); try < 2 && admitted; try++ {
			time.Sleep(time.Duration(try) * 500 * time.Millisecond)
			app.attempts.Add(counted)
			if res, err := client.Get(fmt.Sprint(app.provider.Load(), "/v1/validate?email=", url.QueryEscape(r.URL.Query().Get("email")))); err == nil {
				_, _ = io.Copy(io.Discard, res.Body)
				res.Body.Close()
				if res.StatusCode == http.StatusOK {
					return
				}
			}
		}
		w.WriteHeader(http.StatusBadGateway)
	}))
	t.Cleanup(app.Close)
	return app
}

// check holds a merged rehearsal of shardedScenario to the app's own counts.
func (app *retryingApp) check(t *testing.T, merged *results.Run) {
	t.Helper()
	strategy := merged.Strategies[0]
	got, calls := strategy.Trials[0], arrivalsOf(t, shardedScenario)
	if !merged.Valid() || got.Calls != calls || app.calls.Load() != calls || got.Attempts != app.attempts.Load() ||
		got.Retries != got.Attempts-calls || got.Retries == 0 || got.Outcomes[results.OK] == 0 || !strategy.Sees.Joined {
		t.Errorf("invalid %q; the app had %d of %d calls and made %d attempts; merged %+v, notes %s",
			merged.Invalid, app.calls.Load(), calls, app.attempts.Load(), got.Counts, strings.Join(merged.Notes, "\n"))
	}
}

func TestE2ERehearsalShards(t *testing.T) {
	start, app := inSeconds(3), startRetryingApp(t, func(*http.Request) bool { return true })
	s := startServe(t, map[string]string{"spike.yaml": shardedScenario}, "spike.yaml", "--start-at", start)
	app.provider.Store(s.url)
	s.inParallel("rehearse", "spike.yaml", "--target", app.URL+"/signup?email={email}", "--start-at", start, "--provider-url", s.url)
	s.stop(syscall.SIGTERM, 0)
	s.herdlab(0, "amplification", "merge", "shards", "run", "--out", "merged")
	app.check(t, s.saved("merged"))
	s.herdlab(0, "attempts are unknown", "merge", "shards")
}
