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
