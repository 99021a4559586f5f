package rehearse_test

import (
	"fmt"
	"log"

	"github.com/herdlab/herdlab/cmd/internal/rehearse"
	"github.com/herdlab/herdlab/cmd/internal/remote"
	"github.com/herdlab/herdlab/cmd/internal/requests"
	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/scenarios"
)

// A plan sends nothing until it is run, and Run refuses what Check does.
func ExampleApps() {
	s, err := scenarios.Parse("spike.yaml", []byte("{duration: 10s, traffic: [{rate: 300/s, pacing: even}]}"))
	if err != nil {
		log.Fatal(err)
	}
	plan, err := rehearse.Apps(s, rehearse.AppOptions{
		Options: remote.Options{Rules: guard.Rules{AllowHosts: []string{"staging.example.com"}}},
		Apps: []rehearse.App{{
			Name:     "staging",
			Requests: []requests.Request{{Method: "GET", URL: "https://staging.example.com/signup?email={email}"}},
		}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(plan.Check())
	// Output: the scenario could send staging.example.com up to 300/s, which is over the cap of 200/s; lower its traffic, or allow it with --max-rate 300/s
}
