package oracles

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/sony/gobreaker/v2"

	"github.com/herdlab/herdlab/client"
)

// driver keeps the attempt that was last sent.
type driver struct{ sent *client.Attempt }

func (d *driver) Send(a *client.Attempt)          { d.sent = a }
func (*driver) Drop(*client.Attempt, bool)        {}
func (*driver) Finish(*client.Call, client.Reply) {}
func (*driver) Release(*client.Call)              {}
func (*driver) Event(client.Event)                {}

func (d *driver) take() *client.Attempt {
	a := d.sent
	d.sent = nil
	return a
}

func start(t *testing.T, stack string) (*client.Engine, *driver) {
	s, err := client.Parse("oracle.yaml", []byte(stack))
	if err != nil {
		t.Fatal(err)
	}
	d := new(driver)
	e, err := client.NewEngine(s, 1, d)
	if err != nil {
		t.Fatal(err)
	}
	return e, d
}

// Calls overlap and end in any order, and both breakers must admit the same ones.
func TestBreakerAgreesWithGobreaker(t *testing.T) {
	refused := 0
	for seed := range uint64(500) {
		synctest.Test(t, func(t *testing.T) {
			dice, began := rand.New(rand.NewPCG(seed, 0)), time.Now()
			failures, probes := 1+dice.Uint32N(6), 1+dice.Uint32N(3)
			ours, d := start(t, fmt.Sprintf("[breaker: {failures: %d, probes: %d, open: 2s}]", failures, probes))
			theirs := gobreaker.NewTwoStepCircuitBreaker[any](gobreaker.Settings{
				MaxRequests: probes, Timeout: 2 * time.Second,
				ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= failures },
			})
			var inFlight []func(failed bool)
			for step := range 400 {
				time.Sleep(time.Duration(dice.Int64N(int64(400 * time.Millisecond))))
				if len(inFlight) > 0 && dice.IntN(2) == 0 {
					i := dice.IntN(len(inFlight))
					inFlight[i](dice.IntN(2) == 0)
					inFlight = slices.Delete(inFlight, i, i+1)
					continue
				}
				done, err := theirs.Allow()
				ours.Submit(time.Since(began), new(client.Call))
				a := d.take()
				if (a != nil) != (err == nil) {
					t.Fatalf("seed %d, step %d: we admit: %v; gobreaker says: %v", seed, step, a != nil, err)
				}
				if a == nil {
					refused++
					continue
				}
				inFlight = append(inFlight, func(failed bool) {
					status, err := 200, error(nil)
					if failed {
						status, err = 503, errors.New("down")
					}
					done(err)
					ours.Deliver(time.Since(began), a, client.Reply{Status: status})
				})
			}
		})
	}
	if refused == 0 {
		t.Error("no history opened the breaker")
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Both get the same responses, and must send their attempts at the same times.
func TestImitationAgreesWithRetryableHTTP(t *testing.T) {
	statuses := []int{0, 200, 404, 408, 429, 429, 429, 500, 501, 502, 503, 503, 503} // 0 is a broken connection
	hints := []string{
		"", "", "0", "3", "100", "0.5", "-5", "soon", "9999999999",
		"Sat, 01 Jan 2000 00:00:20 GMT", "Fri, 31 Dec 1999 00:00:00 GMT", "Saturday, 01-Jan-00 00:00:20 GMT",
	}
	for seed := range uint64(2000) {
		synctest.Test(t, func(t *testing.T) {
			dice, began := rand.New(rand.NewPCG(seed, 0)), time.Now()
			var script [10]http.Response
			for i := range script {
				script[i] = http.Response{
					StatusCode: statuses[dice.IntN(len(statuses))], Body: http.NoBody,
					Header: http.Header{"Retry-After": {hints[dice.IntN(len(hints))]}},
				}
			}

			var want []time.Duration
			theirs := retryablehttp.NewClient()
			theirs.Logger = nil
			theirs.HTTPClient.Transport = roundTripper(func(*http.Request) (*http.Response, error) {
				response := &script[len(want)]
				if want = append(want, time.Since(began)); response.StatusCode == 0 {
					return nil, io.ErrUnexpectedEOF
				}
				return response, nil
			})
			_, _ = theirs.Post("http://127.0.0.1/", "text/plain", nil) // giving up is one of the histories

			var got []time.Duration
			var now time.Duration
			ours, d := start(t, "go-retryablehttp")
			ours.Submit(0, &client.Call{Write: true})
			for ours.Calls() > 0 {
				a := d.take()
				if a == nil {
					now = ours.Next()
					ours.Advance(now)
					continue
				}
				reply := client.Reply{Failure: client.Broken}
				if response := &script[len(got)]; response.StatusCode != 0 {
					reply = client.Reply{Status: response.StatusCode}
					reply.ReadHeaders(response.Header.Get, began.Add(now))
				}
				got = append(got, now)
				ours.Deliver(now, a, reply)
			}
			if !slices.Equal(got, want) {
				t.Fatalf("seed %d: our attempts at %v, the library's at %v", seed, got, want)
			}
		})
	}
}
