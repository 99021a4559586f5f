package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/herdlab/herdlab/cmd/internal/kube"
	"github.com/herdlab/herdlab/cmd/internal/rehearse"
	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/internal/facade"
	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/scenarios"
)

const (
	// timeToSchedule is how far off time zero is by default: enough to pull the image.
	timeToSchedule = 3 * time.Minute
	// providerGrace is how long the provider outlasts the latest call.
	providerGrace = 2 * time.Second
)

var providerPort = ":" + strconv.Itoa(kube.Port)

// providerRequests returns the scenario's calls as requests to herdlab's own provider.
func providerRequests(s *scenarios.Scenario, host string) []rehearse.Request {
	base := "http://" + host + providerPort
	list := []rehearse.Request{{Method: http.MethodGet, URL: base + fakeprovider.ValidatePath + "?email={email}"}}
	if slices.ContainsFunc(s.Traffic, func(t scenarios.Stream) bool { return t.Writes > 0 }) {
		list = append(list, rehearse.Request{
			Method: http.MethodPost, URL: base + fakeprovider.SignupsPath,
			Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte(`{"email":"{email}"}`),
		})
	}
	return list
}

// printRunManifests is for a run whose provider is to be in the cluster too.
func (s *session) printRunManifests(whole scenarios.Scenario, chosen *scenarios.Scenario, options rehearse.GatewayOptions) error {
	if flag := firstGiven(s.cmd, "method", "header", "body", "body-file", "ca-cert"); flag != "" {
		return fmt.Errorf("--%s needs --provider-url", flag)
	}
	if len(chosen.Strategies) > 1 {
		return fmt.Errorf("the cluster's provider plays its timeline once, so give one --strategy, such as %s", chosen.Stacks()[0].Name)
	}
	host := s.shards.kube.named(&whole).ProviderName()
	options.Served, options.Requests = true, providerRequests(chosen, host)
	options.Rules.AllowHosts = []string{host}
	plan, err := rehearse.Gateway(chosen, options)
	if err != nil {
		return err
	}
	whole.API = facade.Config{} // it is for real clients
	m, err := s.manifests(plan, whole, chosen)
	if err != nil {
		return err
	}
	m.own["provider-url"] = []kube.Arg{"http://" + kube.ProviderHost + kube.Arg(providerPort)}
	m.own["allow-host"], m.own["served"] = []kube.Arg{kube.ProviderHost}, []kube.Arg{"true"}
	m.give("targets", kube.Text(m.File("requests.json", targetFile(options.Requests))))
	if err := m.addProvider(&whole); err != nil {
		return err
	}
	return m.print()
}

// printManifests is for a plan with real hosts. A rehearsal gets a provider.
func (s *session) printManifests(plan *rehearse.Plan, whole scenarios.Scenario, chosen *scenarios.Scenario) error {
	m, err := s.manifests(plan, whole, chosen)
	if err != nil {
		return err
	}
	if s.cmd.Name() == "rehearse" {
		if err := m.addProvider(&whole); err != nil {
			return err
		}
		return m.print()
	}
	for i := range whole.Traffic {
		if key := whole.Traffic[i].APIKey; key != "" { // a real provider would not take its fingerprint
			m.setSecret(&m.Shards, "api-key", fmt.Sprint("traffic.", i, ".api_key"), string(key))
		}
	}
	return m.print()
}

// manifests checks a plan as a whole, and sets aside what in its flags may be secret.
func (s *session) manifests(plan *rehearse.Plan, whole scenarios.Scenario, chosen *scenarios.Scenario) (*manifests, error) {
	start := cmp.Or(s.shards.start.Time, time.Now().Add(timeToSchedule).Truncate(time.Second).UTC())
	switch {
	case plan.Loopback():
		return nil, errors.New("a pod has a loopback of its own; give the URL by which the cluster reaches the target, with --allow-host")
	case time.Until(start) <= 0:
		return nil, errors.New("--start-at has passed, so no pod would send anything")
	}
	if err := cmp.Or(s.gate.check(plan.Draft()), plan.Check()); err != nil {
		return nil, err
	}
	m, err := s.shards.kube.begin(s.cmd, whole, chosen, s.gate.baseline)
	if err != nil {
		return nil, err
	}
	m.Live, m.start = true, start
	m.give("start-at", kube.Text(start.Format(time.RFC3339Nano)))

	hideURL := func(text string) string {
		_, url := cutName(text)
		return strings.TrimSuffix(text, url) + guard.URL(url)
	}
	m.hide("provider-url", guard.URL)
	m.hide("target", hideURL)
	m.hide("ready", guard.URL)
	m.hide("header", guard.Header)
	m.hide("body", guard.Body)
	for _, flag := range []string{"ok", "fallback", "rejected"} {
		m.hide(flag, func(text string) string { return matchedText.ReplaceAllString(text, "${1}"+guard.Redacted) })
	}
	return m, errors.Join(m.hideFile("body-file", rehearse.ReadBody), m.hideFile("ca-cert", rehearse.ReadBody),
		m.hideFile("targets", func(path string) ([]byte, error) {
			list, err := rehearse.ReadTargets(path)
			return targetFile(list), err
		}))
}

// given returns a flag's values, or none if it was not given.
func (m *manifests) given(flag string) []string {
	if !m.cmd.Flags().Changed(flag) {
		return nil
	}
	return flagValues(m.cmd.Flags().Lookup(flag))
}

// hide sends through the Secret each value of a flag that a saved run would redact.
func (m *manifests) hide(flag string, redact func(string) string) {
	for _, value := range m.given(flag) {
		if shown := redact(value); shown != value {
			m.give(flag, m.Secret(&m.Shards, flag, "--"+flag+" "+shown, value))
		} else {
			m.give(flag, kube.Text(value))
		}
	}
}

// hideFile sends through the Secret each file that a flag names.
func (m *manifests) hideFile(flag string, read func(string) ([]byte, error)) error {
	for _, value := range m.given(flag) {
		path := value
		if flag == "targets" && m.cmd.Name() == "rehearse" {
			_, path = cutName(value)
		}
		if path == "" {
			continue
		}
		data, err := read(path)
		if err != nil {
			return fmt.Errorf("--%s: %w", flag, err)
		}
		m.give(flag, kube.Text(strings.TrimSuffix(value, path))+m.SecretFile(&m.Shards, flag, "the file "+path, data))
	}
	return nil
}

// targetFile writes requests in vegeta's JSON format, which holds their bodies too.
func targetFile(list []rehearse.Request) []byte {
	var file bytes.Buffer
	encoder := vegeta.NewJSONTargetEncoder(&file)
	for i := range list {
		_ = encoder.Encode(&list[i]) // to memory
	}
	return file.Bytes()
}

// setSecret gives a pod, through the Secret, a setting that the scenario's file lacks.
func (m *manifests) setSecret(pod *kube.Pod, kind, path string, value any) {
	text, _ := json.Marshal(value) // text only
	pod.Args = append(pod.Args, kube.Arg("--set="+path+"=")+m.Secret(pod, kind, path+", as JSON", string(text)))
}

// addProvider adds the herdlab serve that shares the shards' scenario and clock.
func (m *manifests) addProvider(s *scenarios.Scenario) error {
	pod := &m.Provider
	pod.Args = []kube.Arg{
		"serve", m.Shards.Args[1], "--listen=[" + kube.PodIP + "]" + kube.Arg(providerPort), "--admin=none",
		kube.Text("--seed=" + m.cmd.Flag("seed").Value.String()), "--start-at=" + m.own["start-at"][0],
		kube.Text("--stop-after=" + (s.Horizon() + providerGrace).String()), "--out=" + toLog,
	}
	var errs []error
	secretFile := func(flag kube.Arg, kind, path string) {
		data, err := rehearse.ReadBody(path)
		pod.Args, errs = append(pod.Args, flag+m.SecretFile(pod, kind, "the file "+path, data)), append(errs, err)
	}
	// The scenario's file, as herdlab writes it back, lacks these.
	reply := func(path string, r *facade.Reply) {
		set := kube.Arg("--set=" + path)
		if len(r.Headers) > 0 {
			m.setSecret(pod, "api-headers", path+".headers", r.Headers)
		}
		if r.Body != "" {
			pod.Args = append(pod.Args, set+".body_file="+m.SecretFile(pod, "api-body", path+".body", []byte(r.Body)))
		} else if r.BodyFile != "" {
			secretFile(set+".body_file=", "api-body", r.BodyFile)
		}
	}
	for i := range s.API.Routes {
		key, route := fmt.Sprint("api.routes.", i), &s.API.Routes[i]
		if reply(key, &route.Reply); route.Path.Redacted() != string(route.Path) {
			m.setSecret(pod, "api-path", key+".path", string(route.Path))
		}
	}
	for i := range s.API.Errors {
		reply(fmt.Sprint("api.errors.", i), &s.API.Errors[i])
	}
	if t := s.API.TLS; t != nil && t.Cert == "" {
		return errors.New("api.tls: the app could not trust a certificate that a pod makes for itself; give cert and key")
	} else if t != nil {
		secretFile("--tls-cert=", "tls-cert", t.Cert)
		secretFile("--tls-key=", "tls-key", t.Key)
	}
	return errors.Join(errs...)
}
