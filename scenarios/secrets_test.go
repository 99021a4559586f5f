package scenarios

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/herdlab/herdlab/internal/keyhash"
	"github.com/herdlab/herdlab/results"
)

func TestASavedScenarioHoldsNoCredentialAndMakesTheSameRequests(t *testing.T) {
	s, err := Parse("s.yaml", []byte(`
duration: 1s
traffic: [{rate: 20/s, api_key: s3cret}, {rate: 20/s, api_key: s3cret, api_keys: 3}]
provider: {limits: [{rate: 5/s, per: api-key, tiers: [{keys: [s3cret, s3cret-2], rate: 50/s}]}]}
api: {routes: ["/bot1234:s3cretAb/send", "/v2/users/{id:[^/]{2,9}}.json"]}`))
	if err != nil {
		t.Fatal(err)
	}
	run := s.NewRun(results.Live, []uint64{1})
	if saved, _ := json.Marshal(run); len(saved) == 0 || strings.Contains(string(saved), "s3cret") {
		t.Fatalf("saved as %s", saved)
	}
	again, err := Parse("s.yaml", []byte(run.Scenario.Source))
	if err != nil {
		t.Fatal(err)
	}
	if routes := again.API.Routes; routes[0].Path != "/REDACTED/send" || routes[1].Path != s.API.Routes[1].Path || string(again.YAML()) != run.Scenario.Source {
		t.Errorf("read back as %s", again.YAML())
	}
	keys := map[uint64]bool{}
	for first, second := s.Arrivals(1), again.Arrivals(1); first.Next() < s.Horizon(); {
		a, b := first.Pop(), second.Pop()
		keys[b.Request().APIKey] = true
		if a.Request() != b.Request() {
			t.Fatalf("%+v became %+v", a.Request(), b.Request())
		}
	}
	if len(keys) != 4 || !keys[keyhash.Of("s3cret-2")] {
		t.Errorf("keys = %v", keys)
	}
}
