package results_test

import (
	"fmt"
	"log"

	"github.com/herdlab/herdlab/results"
)

func ExampleRead() {
	run, err := results.Read("testdata/format1/sim.json")
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range run.Strategies {
		total := s.Total()
		fmt.Printf("%s: %d calls, %d ok, waves: %t\n", s.Name, total.Calls, total.Outcomes[results.OK], s.Found(results.Waves) != nil)
	}
	// Output:
	// backoff: 195 calls, 162 ok, waves: true
	// mine: 200 calls, 63 ok, waves: false
}
