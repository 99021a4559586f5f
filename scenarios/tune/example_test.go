package tune_test

import (
	"context"
	"fmt"
	"log"

	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/tune"
)

func ExampleRun() {
	s, err := scenarios.Builtin("flaky", "duration=3s")
	if err != nil {
		log.Fatal(err)
	}
	record, err := tune.Run(context.Background(), []*scenarios.Scenario{s}, tune.Options{
		Expect: []string{"success >= 90%"}, Candidates: 16, Seeds: scenarios.Seeds(1, 4),
	})
	if err != nil {
		log.Fatal(err)
	}
	// Summarise(record).File() is the strategy file.
	fmt.Println(tune.Summarise(record).Headline())
	// Output: Found a policy that meets the expectations, on seeds that the search never saw
}
