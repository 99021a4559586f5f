// Sound makes one call through herdlab's own transport. It passes every check,
// and given a strategy file in STRATEGY it uses that in place of its own stack.
package main

import (
	"log"
	"os"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/client/transport"
	"github.com/herdlab/herdlab/docs/examples/clients/internal/onecall"
)

const stack = `
- idempotency
- retry: {attempts: 4, base: 1s, cap: 4s}
- timeout: 5s
`

func main() {
	strategy, err := client.Parse("sound", []byte(stack))
	if file := os.Getenv("STRATEGY"); file != "" {
		strategy, err = client.Load(file)
	}
	if err != nil {
		log.Fatal(err)
	}
	wire, err := transport.New(strategy, transport.Options{})
	if err != nil {
		log.Fatal(err)
	}
	onecall.Main(wire.Client())
}
