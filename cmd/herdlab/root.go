package main

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/herdlab/herdlab/internal/settings"
)

// release is set by the linker in a release build.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); release == "" && ok && info.Main.Version != "(devel)" {
		release = info.Main.Version
	}
	if release == "" {
		return "devel"
	}
	return release
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "herdlab",
		Short: "See what a retry policy does to you, and to your provider, on a bad day",
		Long: `herdlab sends bursty traffic through client strategies to a fake provider that
throttles, stalls and fails, and reports which strategy makes a thundering herd.

Exit status: 0 fine; 1 an expectation, baseline or audit check failed;
2 bad usage or input; 3 the run is invalid or was interrupted.`,
		Example: `  herdlab run                       compare five strategies over real HTTP
  herdlab sim metastable            another scenario, in virtual time
  herdlab init flaky > mine.yaml    start a scenario of your own`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(explainFlagError)
	// pflag shows each switch as --force[=true|false], which only adds noise.
	cobra.AddTemplateFunc("flagHelp", func(flags *pflag.FlagSet) string {
		return strings.ReplaceAll(flags.FlagUsagesWrapped(100), "[=true|false]", strings.Repeat(" ", len("[=true|false]")))
	})
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".LocalFlags.FlagUsages", "flagHelp .LocalFlags"))
	cobra.EnableCommandSorting = false
	root.AddCommand(
		runCommand(),

		simCommand(),

		auditCommand(),
		rehearseCommand(),
		serveCommand(),
		adminCommand(),

		reportCommand(),
		diffCommand(),
		explainCommand(),
		mergeCommand(),

		labCommand(),
		sweepCommand(),
		tuneCommand(),

		listCommand(),
		initCommand(),
	)
	readDurationsAsSettings(root)
	return root
}

// durationFlag reads a duration as a scenario file does.
type durationFlag struct{ pflag.Value }

func (f durationFlag) Set(text string) error {
	var d time.Duration
	if err := settings.Value(text, &d); err != nil {
		return err
	}
	return f.Value.Set(d.String())
}

func readDurationsAsSettings(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Value.Type() == "duration" {
			if f.Value = (durationFlag{f.Value}); f.DefValue == "0s" {
				f.DefValue = "" // so that help shows no default
			}
		}
	})
	for _, child := range cmd.Commands() {
		readDurationsAsSettings(child)
	}
}

// explainFlagError adds the nearest valid spelling to an unknown flag.
func explainFlagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	word := unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		word, _, _ = strings.Cut(letters, "=")
	}
	return fmt.Errorf("%w; %s", err, settings.Suggest(word, names))
}
