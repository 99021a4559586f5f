package lab

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/herdlab/herdlab/internal/metric"
	"github.com/herdlab/herdlab/scenarios"
)

var sharedLab = sync.OnceValues(func() (*lab, error) { return newLab(nil) })

func testLab(t testing.TB) *lab {
	t.Helper()
	l, err := sharedLab()
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// request returns what the lab's own page would send.
func request(method, path, body string) *http.Request {
	r := httptest.NewRequest(method, "http://127.0.0.1:7429"+path, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.Header.Set("Sec-Fetch-Site", "same-origin")
	return r
}

func (l *lab) answer(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	refuseOtherSites(l.routes()).ServeHTTP(w, r)
	return w
}

// reply is the part of the playground's answer that tests read.
type reply struct {
	Scenario, Seeds, YAML, Command string
	More                           int
	Columns                        []column
	Rows                           []struct {
		Name    string
		Figures []struct {
			Text   string
			Number metric.Value
		}
	}
	Sliders []control
	Replay  replay
}

func (l *lab) quick(t testing.TB, state string) reply {
	t.Helper()
	return l.onSeeds(t, 1, state)
}

func (l *lab) onSeeds(t testing.TB, seeds int, state string) (r reply) {
	t.Helper()
	w := l.answer(request(http.MethodPost, "/api/playground?seeds="+strconv.Itoa(seeds), state))
	if err := json.Unmarshal(w.Body.Bytes(), &r); err != nil {
		t.Fatalf("%s: %d %s", state, w.Code, w.Body)
	}
	return r
}

func yamlState(text string) string { return "yaml=" + url.QueryEscape(text) }

func TestEveryLinkAndFileOfEveryPageIsServed(t *testing.T) {
	l := testLab(t)
	links := regexp.MustCompile(`(?:href="|src="|from "\.)([^"]+)"`)
	seen := map[string]bool{"data:,": true}
	for queue := []string{"/"}; len(queue) > 0; queue = queue[1:] {
		path := queue[0]
		if seen[path] {
			continue
		}
		seen[path] = true
		w := l.answer(request(http.MethodGet, path, ""))
		html := strings.HasPrefix(w.Header().Get("Content-Type"), "text/html")
		if w.Code != http.StatusOK || html && !strings.HasSuffix(strings.TrimSpace(w.Body.String()), "</html>") {
			t.Fatalf("%s: %d %s", path, w.Code, w.Body)
		}
		for _, link := range links.FindAllStringSubmatch(w.Body.String(), -1) {
			if strings.HasPrefix(path, "/web/") {
				queue = append(queue, "/web"+link[1])
			} else if html {
				queue = append(queue, link[1])
			}
		}
	}
	for _, path := range []string{"/lessons/layers", "/web/lanes.js", "/shared/charts.js"} {
		if !seen[path] {
			t.Errorf("nothing leads to %s", path)
		}
	}
	for _, path := range []string{"/nothing", "/lessons/nothing", "/shared/nothing", "/web/types.d.ts"} {
		if w := l.answer(request(http.MethodGet, path, "")); w.Code != http.StatusNotFound {
			t.Errorf("%s: %d", path, w.Code)
		}
	}
}

func TestOnlyItsOwnPagesDriveIt(t *testing.T) {
	l := testLab(t)
	for name, test := range map[string]struct {
		change func(*http.Request)
		status int
	}{
		"its own page":     {func(*http.Request) {}, http.StatusOK},
		"as localhost":     {func(r *http.Request) { r.Host = "localhost:8080" }, http.StatusOK},
		"another site":     {func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "cross-site") }, http.StatusForbidden},
		"another port":     {func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "same-site") }, http.StatusForbidden},
		"an older browser": {func(r *http.Request) { r.Header = http.Header{"Origin": {"http://example.com"}} }, http.StatusForbidden},
		"a rebound name":   {func(r *http.Request) { r.Host = "example.com:7429" }, http.StatusForbidden},
		"an image":         {func(r *http.Request) { r.Method = http.MethodGet }, http.StatusMethodNotAllowed},
	} {
		r := request(http.MethodPost, "/api/playground", "strategy=none")
		test.change(r)
		if l.answer(r).Code != test.status {
			t.Errorf("%s: want status %d", name, test.status)
		}
	}
	if policy := l.answer(request(http.MethodGet, "/", "")).Header().Get("Content-Security-Policy"); !strings.Contains(policy, "frame-ancestors 'none'") {
		t.Errorf("another page may frame the lab: %q", policy)
	}
}

func TestBadRequestsAreExplained(t *testing.T) {
	const small = "duration: 1s\ntraffic: [{rate: 1/s}]\n"
	for _, test := range []struct {
		state  string
		status int
		want   string
	}{
		{"scenario=metastabel", 400, `did you mean "metastable"?`},
		{"strategy=bakoff", 400, `did you mean "backoff"?`},
		{"brust=5", 400, `did you mean "burst"?`},
		{"burst=99999999", 400, "burst must be a whole number from 0 to 2000"},
		{"attempts=2.5", 400, "attempts must be a whole number"},
		{"base=NaN", 400, "base must be a plain number from 0.01 to 8"},
		{"limit=", 400, "or unlimited"},
		{"burst=%zz", 400, "invalid URL escape"},
		{"strategy=" + strings.Join([]string{"none", "naive", "backoff", "backoff%2Bjitter", "breaker", "budget", "resilient", "go-retryablehttp", "urllib3"}, "&strategy="), 400, "up to 8 strategies"},
		{yamlState(small + "deadlin: 1s"), 400, `scenario:3`},
		{yamlState("duration: 1h\ntraffic: [{rate: 1000/s}]"), 422, "about 18,000,000 calls"},
		{yamlState("duration: 1h\ntraffic: [{clients: 1000}]"), 422, "the lab's limit is 2,000,000"},
		{yamlState(small + strings.Repeat("# and so on\n", 10_000)), 413, "limit of 64 KB"},
	} {
		w := testLab(t).answer(request(http.MethodPost, "/api/playground", test.state))
		if w.Code != test.status || !strings.Contains(w.Body.String(), test.want) {
			t.Errorf("%.60s: got %d %s, want %d and %q", test.state, w.Code, w.Body, test.status, test.want)
		}
	}
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestOnlyTheCommandLineNamesFiles(t *testing.T) {
	dir := t.TempDir()
	text := "name: flaky\nduration: 5s\ntraffic: [{replay: " + strconv.Quote(write(t, dir, "calls.csv", "time\n0\n1\n2\n")) + "}]\n"
	scenario, strategy := write(t, dir, "mine.yaml", text), write(t, dir, "stack.yaml", "name: mine\nlayers: [timeout: 1s]\n")
	for state, want := range map[string]string{
		yamlState(text):                         "opens no file that a page names",
		"scenario=" + url.QueryEscape(scenario): "there is no scenario",
		"strategy=" + url.QueryEscape(strategy): "there is no strategy",
	} {
		if w := testLab(t).answer(request(http.MethodPost, "/api/playground", state)); w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), want) {
			t.Errorf("%s: got %d %.200s", state, w.Code, w.Body)
		}
	}

	own, err := scenarios.Load(scenario)
	if err != nil {
		t.Fatal(err)
	}
	l, err := newLab([]*scenarios.Scenario{own})
	if err != nil {
		t.Fatal(err)
	}
	if r := l.quick(t, ""); r.Scenario != "flaky-2" || len(r.Replay.Tracks[0].Lanes) != 3 {
		t.Errorf("the playground starts with %s and %d calls, want the file's three", r.Scenario, len(r.Replay.Tracks[0].Lanes))
	}
}

// endlessly retries 5,000 calls each millisecond for an hour.
const endlessly = `duration: 1s
deadline: 1h
traffic: [{burst: 5000}]
provider: {faults: [{kind: outage}]}
client: {attempts: unlimited}
strategies: [naive]`

func TestARunEndsWithItsRequestOrItsTime(t *testing.T) {
	s, err := scenarios.Parse("endless", []byte(endlessly))
	if err != nil {
		t.Fatal(err)
	}
	// Left alone, the run would end with the simulator's own error for too many attempts.
	r := newRunner()
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(10*time.Millisecond, cancel)
	if _, err := r.run(ctx, s, 1, replayRange(s)); !errors.Is(err, context.Canceled) {
		t.Errorf("a superseded run ended with %v", err)
	}
	r.timeLimit = 10 * time.Millisecond
	if _, err := r.run(t.Context(), s, 1, replayRange(s)); err == nil || !strings.Contains(err.Error(), "did not finish within the lab's limit of 10ms") {
		t.Errorf("a long run ended with %v", err)
	}
	if !r.slots.TryAcquire(runnerSlots) {
		t.Error("a run kept its slot")
	}
}

// BenchmarkSliderMove is the server's part of the time from a move to its charts.
func BenchmarkSliderMove(b *testing.B) {
	l := testLab(b)
	for _, name := range scenarios.Builtins() {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if w := l.answer(request(http.MethodPost, "/api/playground", "scenario="+name)); w.Code != http.StatusOK {
					b.Fatal(w.Body)
				}
			}
		})
	}
}
