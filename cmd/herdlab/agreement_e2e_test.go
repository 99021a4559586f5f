//go:build e2e

package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	mathrand "math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios/herdtest"
)

// Every client meets every fault, so a sound one has every chance to be accused.
const everyFault = `
duration: 4s
deadline: 20s
traffic: [{rate: 50/s, pacing: even, writes: 50%}]
provider:
  faults:
    - {kind: status, status: 404, share: 10%, per: call}
    - {kind: status, status: 503, share: 30%, retry_after: none}
    - {kind: status, status: 429, share: 15%, retry_after: 2s}
    - {kind: lost-response, only: writes, share: 30%}
`

// sampleClient is sound, but for the fields that are set.
type sampleClient struct {
	name                                     string
	noWait, ignoresRetryAfter, retriesAnyway bool
	writeMethod, keyHeader                   string
	noKey, freshKeys                         bool
	// These are no faults. A client that signs does so afresh for each attempt, as AWS's SDKs do.
	furtherPages          int
	signsHeader, signsURL bool

	findings []results.FindingKind
}

var sampleClients = []sampleClient{
	{name: "sound"},
	{name: "put-with-no-key", writeMethod: http.MethodPut, noKey: true},
	{name: "vendor-key", keyHeader: "X-Idempotency-Key"},
	{name: "three-pages", furtherPages: 2},
	{name: "signed", signsHeader: true},
	{name: "signed-and-early", signsHeader: true, ignoresRetryAfter: true, findings: []results.FindingKind{results.EarlyRetries}},
	{name: "presigned-with-no-key", signsURL: true, noKey: true, findings: []results.FindingKind{results.DuplicateWrites}},
	{name: "no-wait", noWait: true, findings: []results.FindingKind{results.InstantRetries}},
	{name: "ignores-retry-after", ignoresRetryAfter: true, findings: []results.FindingKind{results.EarlyRetries}},
	{name: "retries-404", retriesAnyway: true, findings: []results.FindingKind{results.PermanentRetries}},
	{name: "post-with-no-key", noKey: true, findings: []results.FindingKind{results.DuplicateWrites}},
	{name: "fresh-keys", freshKeys: true, findings: []results.FindingKind{results.ChangedKeys, results.DuplicateWrites}},
}

// auditChecks names the check under which an audit reports each finding.
var auditChecks = map[results.FindingKind]string{
	results.InstantRetries:   "backoff",
	results.EarlyRetries:     "retry-after-seconds",
	results.PermanentRetries: "permanent-errors",
	results.DuplicateWrites:  "idempotent-writes",
	results.ChangedKeys:      "idempotent-writes",
}

func TestE2EEveryCommandFindsTheSameFaults(t *testing.T) {
	for command, play := range map[string]func(*testing.T, sampleClient) *results.Run{
		"herdtest": underHerdtest, "serve": underServe, "rehearse": underRehearse,
	} {
		t.Run(command, func(t *testing.T) {
			eachClient(t, sampleClients, func(t *testing.T, c sampleClient) {
				var found []results.FindingKind
				seen := play(t, c).Strategies[0]
				// A call's last failure is not retried, and a retry follows nothing else.
				if total := seen.Total(); !seen.Sees.Joined || total.Retries == 0 || total.Retries > total.Throttled+total.Failures {
					t.Errorf("joined %v, counted %+v", seen.Sees.Joined, total)
				}
				for _, evidence := range seen.Evidence {
					found = append(found, evidence.Kind)
				}
				slices.Sort(found)
				if !slices.Equal(found, c.findings) {
					t.Errorf("found %v, want %v", found, c.findings)
				}
			})
		})
	}
	t.Run("audit", func(t *testing.T) {
		// An audit probes a command that makes one request.
		oneRequest := slices.DeleteFunc(slices.Clone(sampleClients), func(c sampleClient) bool { return c.furtherPages > 0 })
		eachClient(t, oneRequest, func(t *testing.T, c sampleClient) {
			var want []string
			for _, kind := range c.findings {
				want = append(want, auditChecks[kind])
			}
			if failed := underAudit(t, c); !slices.Equal(failed, slices.Compact(want)) {
				t.Errorf("failed %v, want %v", failed, want)
			}
		})
	})
}

// eachClient runs the clients side by side, since they mostly sleep.
func eachClient(t *testing.T, clients []sampleClient, test func(*testing.T, sampleClient)) {
	var running sync.WaitGroup
	for _, c := range clients {
		running.Go(func() { t.Run(c.name, func(t *testing.T) { test(t, c) }) })
	}
	running.Wait()
}

func (c sampleClient) call(ctx context.Context, base http.RoundTripper, address, email string, write bool) error {
	address += "?email=" + url.QueryEscape(email)
	err := c.request(ctx, base, address, write)
	for page := 2; page <= 1+c.furtherPages && err == nil; page++ {
		err = c.request(ctx, base, fmt.Sprint(address, "&page=", page), false)
	}
	return err
}

func (c sampleClient) request(ctx context.Context, base http.RoundTripper, address string, write bool) error {
	key := rand.Text()
	for attempt := 1; ; attempt++ {
		if c.freshKeys {
			key = rand.Text()
		}
		status, retryAfter := c.attempt(ctx, base, address, write, key)
		if status/100 == 2 {
			return nil
		}
		transient := status == 0 || status == http.StatusTooManyRequests || status >= 500
		if attempt == 4 || !transient && !c.retriesAnyway {
			return fmt.Errorf("status %d", status)
		}
		wait := 100 * time.Millisecond << attempt
		wait += mathrand.N(wait)
		if retryAfter > 0 && !c.ignoresRetryAfter {
			wait += retryAfter
		} else if c.noWait {
			wait = 0
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// attempt returns a status of 0 if there was no whole response.
func (c sampleClient) attempt(ctx context.Context, base http.RoundTripper, address string, write bool, key string) (status int, retryAfter time.Duration) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if write {
		req, err = http.NewRequestWithContext(ctx, cmp.Or(c.writeMethod, http.MethodPost), address, strings.NewReader(address))
	}
	if err != nil {
		panic(err)
	}
	if write && !c.noKey {
		req.Header.Set(cmp.Or(c.keyHeader, "Idempotency-Key"), key)
	}
	const credential = "DUMMY/20270104/eu-west-1/sqs/aws4_request"
	if c.signsHeader {
		req.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+credential+", SignedHeaders=host, Signature="+rand.Text())
	}
	if c.signsURL {
		req.URL.RawQuery += "&X-Amz-Credential=" + url.QueryEscape(credential) + "&X-Amz-Signature=" + rand.Text()
	}
	resp, err := base.RoundTrip(req)
	if err != nil {
		return 0, 0
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		return 0, 0
	}
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	return resp.StatusCode, time.Duration(seconds) * time.Second
}

// oneShot never reuses a connection, so net/http never resends by itself.
var oneShot = &http.Transport{DisableKeepAlives: true}

func underHerdtest(t *testing.T, c sampleClient) *results.Run {
	run, err := herdtest.Play(t, herdtest.Test{Scenario: everyFault, Caller: func(base http.RoundTripper) herdtest.CallFunc {
		return func(ctx context.Context, call herdtest.Call) error {
			return c.call(ctx, base, herdtest.URL+"/users", call.Email, call.Write)
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func underServe(t *testing.T, c sampleClient) *results.Run {
	s := startServe(t, map[string]string{"faults.yaml": everyFault}, "faults.yaml", "--admin", "none")
	var calls sync.WaitGroup
	for i := range 200 {
		calls.Go(func() { _ = c.call(t.Context(), oneShot, s.url+"/users", fmt.Sprintf("u%d@example.com", i), i%2 == 0) })
		time.Sleep(20 * time.Millisecond)
	}
	calls.Wait()
	s.must(errors.Join(s.cmd.Process.Signal(os.Interrupt), s.cmd.Wait()))
	run, err := results.Read(filepath.Join(s.dir, "run"))
	s.must(err)
	return run
}

func underRehearse(t *testing.T, c sampleClient) *results.Run {
	dir, provider := t.TempDir(), loopbackAddress(t)
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.call(r.Context(), oneShot, "http://"+provider+"/users", r.URL.Query().Get("email"), r.Method == http.MethodPost) != nil {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer app.Close()
	writeFiles(t, dir, map[string]string{
		"faults.yaml": everyFault,
		"targets.txt": fmt.Sprintf("GET %[1]s/?email={email}\n\nPOST %[1]s/?email={email}\n", app.URL),
	})
	rehearse := exec.Command("herdlab", "rehearse", "faults.yaml", "--targets", "targets.txt", "--listen", provider, "--out", "run")
	rehearse.Dir = dir
	output, _ := rehearse.CombinedOutput() // lag on a busy machine makes a run invalid, and changes no finding
	run, err := results.Read(filepath.Join(dir, "run"))
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return run
}

// underAudit returns the checks that failed.
func underAudit(t *testing.T, c sampleClient) (failed []string) {
	only := slices.Compact(slices.Sorted(maps.Values(auditChecks)))
	audit := exec.Command("herdlab", "audit", "--only", strings.Join(only, ","), "--format", "json", "--out", t.TempDir(),
		"--", "sample-client", c.name, "{method}", "{url}")
	output, status := audit.Output()
	var result struct {
		Checks []struct{ ID, Verdict, Evidence string }
	}
	if err := json.Unmarshal(output, &result); err != nil || len(result.Checks) != len(only) {
		t.Fatalf("%v, %v: %s", status, err, output)
	}
	for _, check := range result.Checks {
		t.Logf("%s: %s: %s", check.ID, check.Verdict, check.Evidence)
		if check.Verdict == "fail" {
			failed = append(failed, check.ID)
		}
	}
	return failed
}

func init() {
	programs["sample-client"] = func() {
		name, method, address := os.Args[1], os.Args[2], os.Args[3]
		c := sampleClients[slices.IndexFunc(sampleClients, func(c sampleClient) bool { return c.name == name })]
		if err := c.call(context.Background(), oneShot, address, "a@example.com", method == http.MethodPost); err != nil {
			log.Fatal(err)
		}
	}
}
