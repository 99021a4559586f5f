package main

import (
	"fmt"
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
			for _, imitations := range []bool{false, true} {
				fmt.Fprintln(w, map[bool]string{false: "\nStrategies", true: "\nStrategies that imitate a library's defaults, faults included"}[imitations])
				for _, entry := range client.Catalogue() {
					if entry.Imitation == imitations {
						fmt.Fprintf(w, "  %s\t%s\n", entry.Name, entry.Description)
					}
				}
			}
			return w.Flush()
		},
	}
}
