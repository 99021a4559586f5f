package live_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/live"
)

func ExampleRun() {
	s, err := scenarios.Parse("down.yaml", []byte(`
duration: 50ms
traffic: [{burst: 10}]
provider: {faults: [{kind: outage}]}
strategies: [none, naive]
`))
	if err != nil {
		log.Fatal(err)
	}
	run, err := live.Run(context.Background(), s, live.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, strategy := range run.Strategies {
		fmt.Println(strategy.Name, "sent", strategy.Total().Attempts)
	}
	// Output:
	// none sent 10
	// naive sent 40
}

// A driver of your own sends a trial's calls to any server.
func ExampleTrial() {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	s, err := scenarios.Parse("burst.yaml", []byte("{duration: 50ms, traffic: [{burst: 10}], strategies: [none]}"))
	if err != nil {
		panic(err)
	}
	pool := live.NewPool(live.PoolOptions{})
	defer pool.Close()

	trial := live.NewTrial(s, &s.NewRun(results.Live, nil).Scenario, live.TrialOptions{Start: time.Now()})
	clients, err := trial.Clients(s.Stacks()[0], pool, false)
	if err != nil {
		panic(err)
	}
	trial.Attack(context.Background(), live.Attack{Target: live.ProviderTarget(server.URL), Send: clients.Send, Stop: clients.Close})
	fmt.Println(trial.Finish().Record.Total().Outcomes[results.Failed], "calls failed")
	// Output: 10 calls failed
}
