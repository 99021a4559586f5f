package serve_test

import (
	"fmt"
	"log"
	"net/http"

	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/serve"
)

func Example() {
	s, err := scenarios.Builtin("flaky", "provider.faults=[{kind: status, status: 429, first: 1, retry_after: 1m}]")
	if err != nil {
		log.Fatal(err)
	}
	provider, err := serve.New(s, serve.Options{})
	if err == nil {
		err = provider.Listen("127.0.0.1:0")
	}
	if err != nil {
		log.Fatal(err)
	}

	for range 2 { // a client that retries at once
		if res, err := http.Get(provider.URL() + "/v1/validate?email=a@example.com"); err == nil {
			res.Body.Close()
		}
	}

	run, _ := provider.Finish()
	fmt.Println(report.Findings(run)[0].Title)
	// Output: Early retries
}
