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

func ExampleRecord_Add() {
	s, err := scenarios.Builtin("flaky", "duration=1s")
	if err != nil {
		log.Fatal(err)
	}
	var parts [2]*sweep.Record
	for i := range parts {
		parts[i], err = sweep.Run(context.Background(), s, sweep.Options{
			Axes: []sweep.Axis{{Path: "client.attempts", Values: []string{"2", "4"}}},
			Only: func(point, _ int) bool { return point == i },
		})
		if err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println("partial:", parts[0].Partial())
	if err := parts[0].Add(parts[1]); err != nil {
		log.Fatal(err)
	}
	fmt.Println("partial:", parts[0].Partial())
	// Output:
	// partial: true
	// partial: false
}
