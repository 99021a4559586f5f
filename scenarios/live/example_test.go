package live_test

import (
	"context"
	"fmt"
	"log"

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
