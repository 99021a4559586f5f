package sweep_test

import (
	"context"
	"fmt"
	"log"

	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sweep"
)

func ExampleRun() {
	s, err := scenarios.Builtin("thundering-herd", "strategies=[backoff+jitter]")
	if err != nil {
		log.Fatal(err)
	}
	record, err := sweep.Run(context.Background(), s, sweep.Options{
		Axes:   []sweep.Axis{{Path: "traffic.1.burst", Values: []string{"200", "400", "1600"}}},
		Expect: []string{"success >= 95%"},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(sweep.Summarise(record).Verdict[0])
	// Output: backoff+jitter stops meeting the expectations between 400 and 1600.
}
