package scenarios

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/herdlab/herdlab/internal/keyhash"
	"github.com/herdlab/herdlab/results"
)

func TestASavedScenarioHoldsNoSecret(t *testing.T) {
	s, err := Parse("s.yaml", []byte(`
duration: 1s
traffic: [{rate: 20/s, api_key: s3cret, user: s3cret-user, ip: s3cret-ip}, {rate: 20/s, api_key: s3cret, api_keys: 3}]
provider: {limits: [{rate: 5/s, per: api-key, tiers: [{keys: [s3cret, s3cret-2], rate: 50/s}]}]}
strategies: [{name: mine, layers: [{fallback: {body: s3cret}}]}]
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
}

// randomNames returns a scenario whose names often coincide, or are numbers of each other.
func randomNames(random *rand.Rand) string {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	name := func() string {
		return pick("a", "a", "b", "key", "user", "ip", "REDACTED_1") + pick("", "", "-1", "-2", "-3", "-1-2", "-01")
	}
	text := "duration: 1s\ntraffic:\n- {rate: 5/s}\n"
	for range 3 {
		text += "- {rate: 30/s" + pick("", ", bystander: none, name: "+name())
		for _, key := range []string{"api_key", "user", "ip"} {
			text += pick("", ", "+key+": "+name()) + pick("", ", "+key+"s: 2")
		}
		text += "}\n"
	}
	return text + fmt.Sprintf("provider: {limits: [{rate: 5/s, per: api-key, tiers: [{keys: [%s, %s, %s], rate: 9/s}]}]}", name(), name(), name())
}

func TestNamesMatchInASavedScenarioExactlyWhereTheyDid(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		text := randomNames(random)
		s, err := Parse("s.yaml", []byte(text))
		if err != nil {
			t.Fatal(err, text)
		}
		saved, err := Parse("s.yaml", s.YAML())
		if err != nil {
			t.Fatal(err, text)
		}
		labels, names := map[string]string{}, map[string]string{}
		pair := func(name, label string) {
			if other, seen := labels[name]; seen && other != label || names[label] != "" && names[label] != name {
				t.Fatalf("%q became %q, beside %v, in\n%s\nsaved as\n%s", name, label, labels, text, s.YAML())
			}
			labels[name], names[label] = label, name
		}
		for first, second := s.Arrivals(1), saved.Arrivals(1); first.Next() < s.Duration; {
			a, b := first.Pop(), second.Pop()
			pair(a.Identity().APIKey, b.Identity().APIKey)
			pair(a.Identity().User, b.Identity().User)
			pair(a.Identity().IP, b.Identity().IP)
		}
		for i, key := range s.Provider.Limits[0].Tiers[0].Keys {
			pair(string(key), string(saved.Provider.Limits[0].Tiers[0].Keys[i]))
		}
		if !maps.Equal(s.conditions(), saved.conditions()) {
			t.Fatalf("the conditions %v became %v", s.conditions(), saved.conditions())
		}
	}
}

func TestAnOlderRunsHashesGetTheLabelsOfTheirNames(t *testing.T) {
	hashed := func(name string) string { return fmt.Sprintf("fingerprint-%016x", keyhash.Of(name)) }
	const text = `
duration: 1s
traffic: [{rate: 1/s, api_key: %s, api_keys: 30, user: ann, ips: 4}]
provider: {limits: [{rate: 5/s, per: user, tiers: [{keys: [%s, %s, %s, %s, %s], rate: 9/s}]}]}`
	var now, then []any
	for _, name := range []string{"gold", "gold-17", "gold-31", "ann", "ip-2", "/v1/signups"} {
		now, then = append(now, name), append(then, hashed(name))
	}
	for _, names := range [][]any{now, then} {
		s, err := Parse("s.yaml", fmt.Appendf(nil, text, names...))
		if err != nil {
			t.Fatal(err)
		}
		saved, err := Parse("s.yaml", s.YAML())
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprint(saved.Provider.Limits[0].Tiers[0].Keys, saved.Traffic[0].User)
		if got != "[REDACTED_1-17 REDACTED_2 REDACTED_3 ip-2 /v1/signups]REDACTED_3" {
			t.Errorf("%v was saved as %s", names, got)
		}
	}
}
