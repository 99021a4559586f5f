package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
)

func reportCommand() *cobra.Command {
	var (
		gate   gateFlags
		output outputFlags
	)
	cmd := &cobra.Command{
		Use:   "report RUN",
		Short: "Show a saved run again, in any format",
		Long: `Print the report of a saved run, and exit with the status that the run had.
RUN is its folder or its run.json. With --expect or --baseline it is also
judged by those; the saved run is not changed.`,
		Example: `  herdlab report herdlab-out/2027-01-02-150405-thundering-herd
  herdlab report out --format markdown >> "$GITHUB_STEP_SUMMARY"
  herdlab report out --save-baseline baseline.json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			run, err := results.Read(args[0])
			if err != nil {
				return reportStudy(cmd, args[0], &output, err)
			}
			if err := gate.check(run); err != nil {
				return err
			}
			gate.attach(run)
			summary := report.Summarise(run)
			err = output.show(cmd, []string{results.FileName, report.PageName},
				func(dir string, replace bool) error { return report.Save(dir, run, replace) }, summary.Write)
			if err != nil {
				return err
			}
			return gate.finish(run, summary)
		},
	}
	cmd.Flags().SortFlags = false
	gate.add(cmd)
	output.addForShowing(cmd)
	return cmd
}

// addForShowing is add for a command that makes nothing new, and so saves only if asked.
func (f *outputFlags) addForShowing(cmd *cobra.Command) {
	f.add(cmd)
	cmd.Flags().Lookup("out").Usage = "also save it, with its HTML page, in this `folder`"
}

// show is publish for such a command. Files names what save would write.
func (f *outputFlags) show(cmd *cobra.Command, files []string, save func(dir string, replace bool) error,
	write func(io.Writer, report.Format, report.Options) error,
) error {
	if f.out == "" {
		return write(cmd.OutOrStdout(), f.format, terminalOptions(cmd.OutOrStdout()))
	}
	if err := report.CheckFiles(f.out, f.force, files...); err != nil {
		return explainExisting(err)
	}
	return f.publish(cmd, "", save, write)
}
