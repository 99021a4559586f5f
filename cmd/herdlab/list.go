package main

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/scenarios"
)

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "Show the built-in scenarios and strategies",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(w, "Scenarios")
			for _, name := range scenarios.Builtins() {
				s, err := scenarios.Builtin(name)
				if err != nil {
					return err
				}
				fmt.Fprintf(w, "  %s\t%s\n", name, s.About)
			}
			listStrategies(w, "Strategies", false)
			listStrategies(w, "Strategies that imitate a library's defaults, faults included", true)
			return w.Flush()
		},
	}
}

func listStrategies(w io.Writer, title string, imitations bool) {
	fmt.Fprintf(w, "\n%s\n", title)
	for _, name := range client.Names() {
		if s := (client.Strategy{Name: name}); s.IsImitation() == imitations {
			fmt.Fprintf(w, "  %s\t%s\n", name, s.Describe())
		}
	}
}
