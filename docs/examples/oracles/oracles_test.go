package oracles

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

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
