package client_test

import (
	"fmt"
	"log"
	"time"

	"github.com/herdlab/herdlab/client"
)

func ExampleParse() {
	s, err := client.Parse("signup.yaml", []byte(`
- timeout: 2s
- retry: {attempts: 3, base: 100ms, cap: 1s}
`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.Name+":", s.Describe())
	// Output: signup: time out after 2s; up to 3 attempts, doubling from 100ms up to 1s, full jitter
}

func ExampleEvent_String() {
	fmt.Println(client.Event{
		Kind: client.EventWait, Wait: 1420 * time.Millisecond, Hint: time.Second, Jitter: 420 * time.Millisecond,
	})
	// Output: waited 1.42 s: Retry-After 1 s + jitter 0.42 s
}

func ExampleStrategy_Traits() {
	s, err := client.Parse("nested.yaml", []byte("[retry: 3, breaker, retry: 2]"))
	if err != nil {
		log.Fatal(err)
	}
	traits := s.Traits()
	fmt.Println(traits.MostAttempts, traits.KeepsState)
	// Output: 6 true
}

func ExampleRetry() {
	retry := &client.Retry{Attempts: 3, Budget: &client.Budget{Ratio: 0.2}}
	fmt.Println(client.Strategy{Layers: []client.LayerConfig{{Retry: retry}}}.Describe())
	// Output: up to 3 attempts, doubling from 1s up to 4s, full jitter, within a budget of 20% of calls
}

func ExampleDefault() {
	retry := client.Default[client.Retry]()
	retry.Attempts = 3
	fmt.Println(client.Strategy{Layers: []client.LayerConfig{{Retry: retry}}}.Describe())
	// Output: up to 3 attempts, doubling from 1s up to 4s, full jitter
}
