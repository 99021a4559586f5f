package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/herdlab/herdlab/cmd/internal/kube"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/sweep"
)

// kubeFlags turn a command into the manifests that run it as shards.
type kubeFlags struct {
	plan       kube.Plan
	secretsOut string
}

// kubeOnly are the flags that describe the manifests, and do not reach the pods.
var kubeOnly = []string{"kubernetes", "image", "job-name", "cpu", "memory", "secrets-out"}

func (f *kubeFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&f.plan.Count, "kubernetes", 0, "run nothing, and print the manifests that run it as `N` shards")
	flags.StringVar(&f.plan.Image, "image", "herdlab", "the pods' `image`, built from herdlab's Dockerfile")
	flags.StringVar(&f.plan.Name, "job-name", "", "the `name` of the Job and its other objects (default: from the scenario's)")
	flags.StringVar(&f.plan.CPU, "cpu", "1", "each pod's `cores`")
	flags.StringVar(&f.plan.Memory, "memory", "1Gi", "each pod's memory, as a `size`")
	if flags.Lookup("start-at") != nil {
		flags.StringVar(&f.secretsOut, "secrets-out", "", "write what the pods' Secret must hold into this new `folder`")
	}
}

func (f *kubeFlags) wanted(cmd *cobra.Command) bool { return cmd.Flags().Changed("kubernetes") }

func (f *kubeFlags) check(cmd *cobra.Command) error {
	if !f.wanted(cmd) {
		if flag := firstGiven(cmd, kubeOnly...); flag != "" {
			return fmt.Errorf("--%s needs --kubernetes", flag)
		}
		return nil
	}
	if f.plan.Count < 1 || f.plan.Count > results.MaxShards {
		return fmt.Errorf("--kubernetes takes from 1 to %d shards, not %d", results.MaxShards, f.plan.Count)
	}
	for why, flags := range map[string][]string{
		"it prints manifests, and herdlab merge takes this flag":    {"out", "force", "format", "save-baseline"},
		"the Job numbers its own shards":                            {"shard"},
		"a pod keeps no files; run the shards another way for that": {"export"},
		"leave --kubernetes out for the whole run's load":           {"dry-run"},
	} {
		if flag := firstGiven(cmd, flags...); flag != "" {
			return fmt.Errorf("--%s does not go with --kubernetes: %s", flag, why)
		}
	}
	return nil
}

// named returns the plan, with a name.
func (f *kubeFlags) named(s *scenarios.Scenario) *kube.Plan {
	f.plan.Name = cmp.Or(f.plan.Name, kube.NameFor(s.Name))
	return &f.plan
}

// manifests is a kube.Plan on its way from a command line.
type manifests struct {
	*kube.Plan
	cmd        *cobra.Command
	secretsOut string
	// own holds what the pods get in place of a flag, for each flag that cannot
	// simply be passed on.
	own   map[string][]kube.Arg
	start time.Time
}

// begin packs the scenario, as it was before --strategy chose among its
// strategies, and the files that the usual flags name.
func (f *kubeFlags) begin(cmd *cobra.Command, whole scenarios.Scenario, chosen *scenarios.Scenario, baseline *results.Baseline) (*manifests, error) {
	m := &manifests{Plan: f.named(&whole), cmd: cmd, secretsOut: f.secretsOut, own: map[string][]kube.Arg{}}
	for _, flag := range slices.Concat(kubeOnly, []string{"set", "rate-429", "retry-after", "latency", "outage"}) {
		m.own[flag] = nil // the scenario's file has the changes
	}
	whole.Traffic = slices.Clone(whole.Traffic)
	for i := range whole.Traffic {
		if whole.Traffic[i].Replay == nil {
			continue
		}
		replay := *whole.Traffic[i].Replay
		data, err := settings.ReadAtMost(replay.File, results.MaxFileSize)
		if err != nil {
			return nil, err
		}
		replay.File, whole.Traffic[i].Replay = m.File(replay.File, data), &replay
	}
	m.Shards.Args = []kube.Arg{kube.Arg(cmd.Name()), kube.Text(m.File("scenario.yaml", whole.YAML()))}

	choices, _ := cmd.Flags().GetStringArray("strategy") // rehearse has none
	for i, choice := range choices {
		if _, err := os.Stat(choice); err == nil {
			choice = m.File("strategy.yaml", chosen.Strategies[i].YAML())
		}
		m.give("strategy", kube.Text(choice))
	}
	if baseline != nil {
		data, _ := json.Marshal(baseline) // it holds nothing that JSON cannot
		m.give("baseline", kube.Text(m.File("baseline.json", append(data, '\n'))))
	}
	return m, nil
}

// printSweep finds a sweep's faults by running none of its trials, and prints its manifests.
func (f *kubeFlags) printSweep(cmd *cobra.Command, whole scenarios.Scenario, chosen *scenarios.Scenario, options sweep.Options) error {
	for _, axis := range options.Axes {
		if strings.HasSuffix(axis.Path, "replay") || strings.HasSuffix(axis.Path, "file") {
			return fmt.Errorf("--vary %s names files, which would not travel to the pods", axis.Path)
		}
	}
	options.Only = func(int, int) bool { return false }
	if _, err := sweep.Run(cmd.Context(), chosen, options); err != nil {
		return err
	}
	m, err := f.begin(cmd, whole, chosen, nil)
	if err != nil {
		return err
	}
	return m.print()
}

// give has the shards get a flag with this value, in place of what the user gave.
func (m *manifests) give(flag string, value kube.Arg) { m.own[flag] = append(m.own[flag], value) }

// print completes the shards' command, writes the manifests, and says what to do next.
func (m *manifests) print() error {
	m.cmd.Flags().VisitAll(func(f *pflag.Flag) {
		values, replaced := m.own[f.Name]
		if !replaced && f.Changed {
			for _, text := range flagValues(f) {
				values = append(values, kube.Text(text))
			}
		}
		for _, value := range values {
			m.Shards.Args = append(m.Shards.Args, kube.Arg("--"+f.Name+"=")+value)
		}
	})
	m.Shards.Args = append(m.Shards.Args, "--shard="+kube.Index+kube.Arg("/"+strconv.Itoa(m.Count)), "--out="+toLog)
	if err := m.Check(); err != nil {
		return fmt.Errorf("--kubernetes: %w", err)
	}
	if m.secretsOut != "" && len(m.Secrets()) > 0 {
		if err := m.SaveSecrets(m.secretsOut); err != nil {
			return fmt.Errorf("--secrets-out: %w", err)
		}
	}
	if err := m.Write(m.cmd.OutOrStdout()); err != nil {
		return err
	}
	m.advise()
	return nil
}

func flagValues(f *pflag.Flag) []string {
	if list, ok := f.Value.(pflag.SliceValue); ok {
		return list.GetSlice()
	}
	return []string{f.Value.String()}
}

func (m *manifests) advise() {
	say := func(format string, args ...any) {
		fmt.Fprintln(m.cmd.ErrOrStderr(), render.Plain(fmt.Sprintf(format, args...)))
	}
	if secrets := m.Secrets(); len(secrets) > 0 {
		say("The manifests hold no secrets. The pods read these keys of the Secret %s:", m.Name)
		for _, s := range secrets {
			say("  %s: %s", s.Key, s.About)
		}
		if m.secretsOut == "" {
			say("Add --secrets-out FOLDER to have them written out, and then make it:")
		} else {
			say("Make it first, and then delete the folder:")
		}
		say("  kubectl create secret generic %s %s", m.Name, shellWords([]string{"--from-file=" + cmp.Or(m.secretsOut, "FOLDER")}))
	}
	if m.Live {
		say("Time zero is %s, in %s. A pod that is not running by then sends nothing.", m.start.Format(time.RFC3339), time.Until(m.start).Round(time.Second))
	}
	if m.Provider.Args != nil && m.cmd.Name() == "rehearse" {
		say("Point the app at %s.NAMESPACE:%d as its provider.", m.ProviderName(), kube.Port)
	}
	say("Give the manifests to kubectl create -f, and once the pods have ended:")
	say("  kubectl logs -l %s --tail=-1 | herdlab merge -", m.Selector())
}
