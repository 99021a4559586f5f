package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/herdlab/herdlab/scenarios"
)

func TestEveryFreeTextFlagDeclaresItsSecrecy(t *testing.T) {
	checked := 0
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			checked++
			if _, known := secrecyOf(flag); !known {
				t.Errorf("%s --%s does not say how it is saved: declare it through flagSet", cmd.CommandPath(), flag.Name)
			}
		})
		for _, child := range cmd.Commands() {
			walk(child)
		}
	}
	walk(rootCommand())
	if checked == 0 {
		t.Error("found no flags")
	}
}

func TestAnUnmarkedFlagIsNeverWrittenInClear(t *testing.T) {
	cmd := &cobra.Command{Use: "new"}
	cmd.Flags().String("token", "", "")
	cmd.Flags().StringArray("cookie", nil, "")
	cmd.Flags().Int("tries", 0, "")
	if err := cmd.ParseFlags([]string{"--token=s3cret", "--cookie=s3cret", "--tries=3"}); err != nil {
		t.Fatal(err)
	}
	if got, want := savedCommand(cmd, nil), "new --cookie REDACTED --token REDACTED --tries 3"; got != want {
		t.Errorf("saved %q, want %q", got, want)
	}

	s, err := scenarios.Builtin("flaky")
	if err != nil {
		t.Fatal(err)
	}
	var flags kubeFlags
	flags.add(new(cobra.Command)) // for its defaults
	var out strings.Builder
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	if err := flags.print(cmd, flags.command(cmd, s, s).Simulation); err != nil {
		t.Fatal(err)
	}
	if got := out.String(); strings.Contains(got, "s3cret") || !strings.Contains(got, `"--token=$(HERDLAB_TOKEN_2)"`) {
		t.Errorf("the manifests:\n%s", got)
	}
}

func TestSavedCommands(t *testing.T) {
	for given, want := range map[string]string{
		"sim --seeds 2 --out o --force --format json --shard 0/2 --save-baseline b --baseline a --set traffic.0.api_key=s3cret --latency 5ms": "sim --seeds 2 --set traffic.0.api_key=REDACTED --latency 5ms --baseline a",
		"run --provider-url http://127.0.0.1/?k=s3cret -X PUT -H K:s3cret --body s3cret --allow-host a.test,b.test --served --export e.bin":   "run --provider-url 'http://127.0.0.1/?k=REDACTED' --method PUT --header 'K: REDACTED' --body REDACTED --allow-host a.test --allow-host b.test --served",
		"serve --upstream http://ann:s3cret@127.0.0.1 --log l --tls-key k.pem --stop-after 90s --start-at 1700000000":                         "serve --upstream http://REDACTED@127.0.0.1 --tls-key k.pem --stop-after 1m30s",
		"tune --emit p.yaml --minimise p95": "tune --minimize p95",
	} {
		cmd, args, err := rootCommand().Find(strings.Fields(given))
		if err == nil {
			err = cmd.ParseFlags(args)
		}
		if got := savedCommand(cmd, nil); err != nil || got != "herdlab "+want {
			t.Errorf("%s\nsaved %s (%v)\n want herdlab %s", given, got, err, want)
		}
	}
}
