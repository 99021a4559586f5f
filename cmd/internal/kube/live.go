package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/herdlab/herdlab/cmd/internal/requests"
	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/facade"
	"github.com/herdlab/herdlab/internal/keyhash"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/scenarios"
)

const (
	// timeToSchedule is how far off time zero is by default: enough to pull the image.
	timeToSchedule = 3 * time.Minute
	// providerGrace is how long the provider outlasts the latest call.
	providerGrace = 2 * time.Second
)

var providerPort = ":" + strconv.Itoa(Port)

// DefaultStart returns a time zero by which pods that are created now will be running.
func DefaultStart() time.Time { return time.Now().Add(timeToSchedule).Truncate(time.Second).UTC() }

// WithRealProvider returns the plan for shards that call a provider of the user's.
func (c *Command) WithRealProvider() (*Plan, error) {
	p, err := c.newPlan(*c.Scenario)
	if err != nil {
		return nil, err
	}
	p.addNames(&p.shards, c.Scenario)
	return p, p.finish(c.Flags)
}

// WithOwnProvider returns the plan for shards that call a herdlab serve in the cluster.
func (c *Command) WithOwnProvider() (*Plan, error) {
	s := *c.Scenario
	s.API = facade.Config{} // it is for real clients
	p, err := c.newPlan(s)
	if err != nil {
		return nil, err
	}
	p.setFlag("provider-url", "http://"+providerHost+literal(providerPort))
	p.setFlag("allow-host", providerHost)
	p.setFlag("served", "true")
	p.setFlag("targets", literal(p.addFile("requests.json", TargetFile(c.ProviderRequests(c.Chosen)))))
	if err := p.addProvider(&s, c.Seed); err != nil {
		return nil, err
	}
	return p, p.finish(c.Flags)
}

// Rehearsal returns the plan for shards that call an app, and for that app's provider.
func (c *Command) Rehearsal() (*Plan, error) {
	p, err := c.newPlan(*c.Scenario)
	if err != nil {
		return nil, err
	}
	// The shards ask the provider whether the app calls it.
	scheme := arg("http://")
	if c.Scenario.API.TLS != nil {
		scheme = "https://"
	}
	p.setFlag("provider-url", scheme+providerHost+literal(providerPort))
	p.flags["allow-host"] = append(p.flags["allow-host"], providerHost)
	if err := p.addProvider(c.Scenario, c.Seed); err != nil {
		return nil, err
	}
	p.addNames(&p.shards, c.Scenario)
	p.addNames(&p.provider, c.Scenario)
	return p, p.finish(c.Flags)
}

// ProviderRequests returns a scenario's calls as requests to the provider in the cluster.
func (o Options) ProviderRequests(s *scenarios.Scenario) []vegeta.Target {
	base := "http://" + o.ProviderName() + providerPort
	list := []vegeta.Target{{Method: http.MethodGet, URL: base + fakeprovider.ValidatePath + "?email={email}"}}
	if slices.ContainsFunc(s.Traffic, func(t scenarios.Stream) bool { return t.Writes > 0 }) {
		list = append(list, vegeta.Target{
			Method: http.MethodPost, URL: base + fakeprovider.SignupsPath,
			Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte(`{"email":"{email}"}`),
		})
	}
	return list
}

// TargetFile returns requests in vegeta's JSON format, which holds their bodies too.
func TargetFile(list []vegeta.Target) []byte {
	var file bytes.Buffer
	encoder := vegeta.NewJSONTargetEncoder(&file)
	for i := range list {
		_ = encoder.Encode(&list[i]) // to memory
	}
	return file.Bytes()
}

// addSecretSetting gives a pod, through the Secret, a setting that the scenario's file lacks.
func (p *Plan) addSecretSetting(pod *pod, kind, path string, value any) {
	text, _ := json.Marshal(value) // text only
	pod.args = append(pod.args, literal("--set="+path+"=")+p.secretArg(pod, kind, path+", as JSON", string(text)))
}

// addNames gives a pod the keys, users and IP addresses for which the scenario's file has
// labels. Labels do for a pod that talks only to herdlab.
func (p *Plan) addNames(pod *pod, s *scenarios.Scenario) {
	values := settings.Flatten(s)
	labels := maps.Clone(values)
	keyhash.HideSettings(labels)
	for _, path := range slices.Sorted(maps.Keys(values)) {
		if keyhash.IsName(path) && labels[path] != values[path] {
			kind := "tier-key"
			if steps := strings.Split(path, "."); steps[0] == "traffic" {
				kind = strings.ReplaceAll(steps[2], "_", "-")
			}
			p.addSecretSetting(pod, kind, path, values[path])
		}
	}
}

// addProvider adds the herdlab serve that shares the shards' scenario and clock. The
// scenario's file is written without the secrets of its api block, so those are flags.
func (p *Plan) addProvider(s *scenarios.Scenario, seed uint64) error {
	scenarioFile := p.shards.args[1]
	p.provider.args = []arg{
		"serve", scenarioFile, "--listen=[" + podIP + "]" + literal(providerPort), "--admin=none",
		literal(fmt.Sprint("--seed=", seed)), "--start-at=" + p.startArg(),
		literal(fmt.Sprint("--stop-after=", s.Horizon()+providerGrace)), "--out=-",
	}
	var errs []error
	for i, route := range s.API.Routes {
		path := fmt.Sprint("api.routes.", i)
		errs = append(errs, p.addReply(path, route.Reply))
		if route.Path.Redacted() != string(route.Path) {
			p.addSecretSetting(&p.provider, "api-path", path+".path", string(route.Path))
		}
	}
	for i, reply := range s.API.Errors {
		errs = append(errs, p.addReply(fmt.Sprint("api.errors.", i), reply))
	}
	if tls := s.API.TLS; tls != nil {
		if tls.Cert == "" {
			return errors.New("api.tls: the app could not trust a certificate that a pod makes for itself; give cert and key")
		}
		errs = append(errs, p.addProviderFile("--tls-cert=", "tls-cert", tls.Cert), p.addProviderFile("--tls-key=", "tls-key", tls.Key))
	}
	return errors.Join(errs...)
}

// addReply gives the provider the headers and the body of the reply at a path in the scenario.
func (p *Plan) addReply(path string, reply facade.Reply) error {
	if len(reply.Headers) > 0 {
		p.addSecretSetting(&p.provider, "api-headers", path+".headers", reply.Headers)
	}
	setBodyFile := literal("--set=" + path + ".body_file=")
	switch {
	case reply.Body != "":
		p.provider.args = append(p.provider.args, setBodyFile+p.secretFile(&p.provider, "api-body", path+".body", []byte(reply.Body)))
	case reply.BodyFile != "":
		return p.addProviderFile(setBodyFile, "api-body", reply.BodyFile)
	}
	return nil
}

// addProviderFile gives the provider a file through the Secret, and its name after flag.
func (p *Plan) addProviderFile(flag arg, kind, path string) error {
	data, err := requests.ReadBody(path)
	if err != nil {
		return err
	}
	p.provider.args = append(p.provider.args, flag+p.secretFile(&p.provider, kind, "the file "+path, data))
	return nil
}
