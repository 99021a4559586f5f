package fakeprovider_test

import (
	"fmt"
	"time"

	"github.com/herdlab/herdlab/fakeprovider"
)

// Three attempts at once meet a token bucket that holds two.
func ExampleProvider() {
	cfg := fakeprovider.DefaultConfig()
	cfg.Limits = []fakeprovider.Limit{{Size: fakeprovider.Size{Rate: 0.5, Burst: new(2)}}}

	p := fakeprovider.New(cfg, 1, fakeprovider.Options{
		Network: fakeprovider.SimulatedNetwork,
		Respond: func(a *fakeprovider.Attempt) {
			fmt.Println(a.Report.Ended, a.Response.Status, "Retry-After:", a.Response.RetryAfter.Wait)
		},
	})
	for call := range uint64(3) {
		p.Arrive(0, &fakeprovider.Attempt{Request: fakeprovider.Request{Luck: call, Number: 1}})
	}
	p.Advance(time.Second)
	// Output:
	// 1ms 429 Retry-After: 2s
	// 21ms 200 Retry-After: 0s
	// 21ms 200 Retry-After: 0s
}
