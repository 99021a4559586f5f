package herdtest_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios/herdtest"
)

// script is one call of a scripted client, which counts its own retries.
type script struct {
	ctx     context.Context
	client  *http.Client
	retries *atomic.Int64
}

// once sends a request such as "POST /path body". Headers come as names and values.
func (s script) once(line string, headers ...string) error {
	parts := strings.SplitN(line+" ", " ", 3)
	req, _ := http.NewRequestWithContext(s.ctx, parts[0], herdtest.URL+parts[1], strings.NewReader(strings.TrimSpace(parts[2])))
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return send(s.client, req)
}

// retry sends a request until it succeeds, with a new value for each {nonce}.
func (s script) retry(line string, headers ...string) {
	for s.once(strings.ReplaceAll(line, "{nonce}", rand.Text()), headers...) != nil && pause(s.ctx, 300*time.Millisecond) {
		s.retries.Add(1)
	}
}

func scripted(t *testing.T, test herdtest.Test, call func(script)) (run *results.Run, retries int64) {
	t.Helper()
	var made atomic.Int64
	test.Caller = func(base http.RoundTripper) herdtest.CallFunc {
		return func(ctx context.Context, _ herdtest.Call) error {
			s := script{ctx: ctx, client: plain(base), retries: new(atomic.Int64)}
			if time.Now().Before(time.Date(2000, 1, 1, 0, 0, 6, 0, time.UTC)) { // or it is closing traffic
				s.retries = &made
			}
			call(s)
			return nil
		}
	}
	run = play(t, test)
	return run, made.Load()
}

func TestOnlyARepeatOfARequestIsARetry(t *testing.T) {
	for name, lines := range map[string][]string{
		"pages":                  {"GET /items", "GET /items?page=2", "GET /items?page=3"},
		"cursors":                {"GET /items", "GET /items?after=cus_0123456789", "GET /items?after=cus_9876543210"},
		"a poll":                 {"POST /jobs a", "GET /jobs/1", "GET /jobs/1", "GET /jobs/1"},
		"a token":                {"POST /token grant_type=client_credentials", "GET /items"},
		"two writes":             {"POST /mail to=a", "POST /mail to=b"},
		"two events":             {`POST /events {"n":1,"timestamp":1}`, `POST /events {"n":1,"timestamp":2}`},
		"JSON-RPC":               {`POST /rpc {"jsonrpc":"2.0","id":"{nonce}","method":"a"}`, `POST /rpc {"jsonrpc":"2.0","id":"{nonce}","method":"b"}`},
		"a nonce":                {"GET /items?nonce={nonce}"},
		"a nonce of any name":    {`POST /items {"r":"{nonce}"}`},
		"pages that are signed":  {"GET /items?page=1&X-Amz-Signature={nonce}", "GET /items?page=2&X-Amz-Signature={nonce}"},
		"pages with a timestamp": {"GET /items?page=1&t={nonce}", "GET /items?page=2&t={nonce}"},
	} {
		for _, scenario := range []string{healthy, flaky} {
			run, retries := scripted(t, herdtest.Test{Scenario: scenario}, func(s script) {
				for _, line := range lines {
					s.retry(line)
				}
			})
			yours := run.Strategies[0]
			requests := int64(50 * len(lines))
			amplification := float64(requests+retries) / float64(requests)
			want(t, name+": some retries", retries > 0, scenario == flaky)
			want(t, name+": retries", yours.Total().Retries, retries)
			want(t, name+": amplification", report.Amplification.Of(&run.Scenario, yours).Number, amplification)
			want(t, name+": amplification in a span", report.Amplification.Within(yours, 0, 5*time.Second).Number, amplification)
			want(t, name+": duplicates", yours.Total().Duplicates, 0)
			want(t, name+": findings", kinds(run), "")
		}
	}
}

func TestGoingOnToTheNextItemIsNoRetry(t *testing.T) {
	run, _ := scripted(t, herdtest.Test{Scenario: lossy}, func(s script) {
		for item := range 3 {
			_ = s.once(fmt.Sprint("POST /mail to=", item))
		}
	})
	want(t, "retries", run.Strategies[0].Total().Retries, 0)
	want(t, "joined", run.Strategies[0].Sees.Joined, true)
	want(t, "findings", kinds(run), "")
}

func TestARetryWithANewNumberIsARetry(t *testing.T) {
	var id atomic.Int64
	scenario := healthy + "provider: {faults: [{kind: lost-response, share: 30%, from: 2s}]}"
	run, retries := scripted(t, herdtest.Test{Scenario: scenario}, func(s script) {
		for s.once(fmt.Sprintf(`POST /pay {"sequence":%d}`, id.Add(1))) != nil && pause(s.ctx, 300*time.Millisecond) {
			s.retries.Add(1)
		}
	})
	want(t, "some retries", retries > 0, true)
	want(t, "retries", run.Strategies[0].Total().Retries, retries)
	want(t, "duplicates", run.Strategies[0].Total().Duplicates, retries)
}

func TestChangedRequestsThatOnlyFollowFailuresLeaveRetriesUnknown(t *testing.T) {
	run, retries := scripted(t, herdtest.Test{Scenario: lossy}, func(s script) {
		for region := "a"; s.once("POST /pay region="+region) != nil && pause(s.ctx, 300*time.Millisecond); region += "a" {
			s.retries.Add(1)
		}
	})
	yours := run.Strategies[0]
	want(t, "some retries", retries > 0, true)
	want(t, "joined", yours.Sees.Joined, false)
	want(t, "duplicates are known", report.Duplicates.Of(&run.Scenario, yours).State == report.Known, false)
	want(t, "amplification", report.Amplification.Of(&run.Scenario, yours).Number, float64(50+retries)/50)
	wantError(t, herdtest.Judge(run), "could not be told", "may be retries")
}

func TestStartingAgainRepeatsEveryPage(t *testing.T) {
	run, _ := scripted(t, herdtest.Test{Scenario: healthy + "api: {routes: [{path: /1}, {path: /2, status: 500}]}"}, func(s script) {
		for range 2 {
			_, _ = s.once("GET /1"), s.once("GET /2")
			pause(s.ctx, time.Second)
		}
	})
	want(t, "amplification", report.Amplification.Of(&run.Scenario, run.Strategies[0]).Number, 2)
}

func TestOneNewTokenIsNoRetryOfAPermanentError(t *testing.T) {
	for tokens, findings := range map[int]string{1: "", 3: "permanent-retries"} {
		run, _ := scripted(t, herdtest.Test{Scenario: healthy + "api: {routes: [{path: /token}, {path: /items, status: 401}]}"}, func(s script) {
			for n := 0; s.once("GET /items") != nil && n < tokens; n++ {
				_ = s.once("POST /token grant_type=refresh_token")
			}
		})
		want(t, fmt.Sprint(tokens, " tokens"), kinds(run), findings)
	}
}

func TestWhichRepeatsAreDuplicateWrites(t *testing.T) {
	for name, c := range map[string]struct {
		line, target string
		findings     string
	}{
		"GetItem":               {line: "POST / {}", target: "DynamoDB_20120810.GetItem"},
		"UpdateItem":            {line: "POST / {}", target: "DynamoDB_20120810.UpdateItem", findings: "duplicate-writes"},
		"a harmless route":      {line: "POST /search {}"},
		"a GraphQL query":       {line: `POST /graphql {"query": "query { a }"}`},
		"a GraphQL mutation":    {line: `POST /graphql {"query": "mutation { a }"}`, findings: "duplicate-writes"},
		"a key in the body":     {line: `POST /orders {"ClientToken":"a"}`},
		"a new key in the body": {line: `POST /orders {"ClientToken":"{nonce}"}`, findings: "duplicate-writes changed-keys"},
		"a nonce in the body":   {line: `POST /orders {"r":"{nonce}"}`, findings: "duplicate-writes"},
	} {
		test := herdtest.Test{Scenario: lossy, Routes: []server.Route{{Method: "post", Path: "/search", Harmless: true}}}
		run, retries := scripted(t, test, func(s script) { s.retry(c.line, "X-Amz-Target", c.target) })
		want(t, name+": findings", kinds(run), c.findings)
		want(t, name+": retries", run.Strategies[0].Total().Retries, max(retries, 1))
		want(t, name+": duplicates", run.Strategies[0].Total().Duplicates > 0, c.findings != "")
	}
}

func TestAResentWriteWithANewKeyIsADuplicateEvenAfterASuccess(t *testing.T) {
	run, _ := scripted(t, herdtest.Test{Scenario: healthy}, func(s script) {
		for range 2 {
			_ = s.once("POST /customers a", "Idempotency-Key", rand.Text())
		}
	})
	want(t, "duplicates", run.Strategies[0].Total().Duplicates, 50)
}

func TestALimitsRejectionIsThrottling(t *testing.T) {
	const limit = "provider: {limits: [{algorithm: fixed-window, limit: 16, window: 2s, status: 403}], retry_after: none, headers: none}"
	run, retries := scripted(t, herdtest.Test{Scenario: healthy + limit}, func(s script) { s.retry("GET /") })
	total := run.Strategies[0].Total()
	want(t, "permanent retries", run.Strategies[0].Found(results.PermanentRetries), nil)
	want(t, "throttled", total.Throttled, max(retries, 1))
	want(t, "other failures", total.Failures, 0)
}
