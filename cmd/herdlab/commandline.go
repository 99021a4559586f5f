package main

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/herdlab/herdlab/internal/guard"
)

// commandLine returns the command that reproduces a run: the arguments, and the
// flags that were given but for those about output and those named in omit.
func commandLine(cmd *cobra.Command, args []string, omit ...string) string {
	words := append(strings.Fields(cmd.CommandPath()), args...)
	omit = append(omit, "format", "out", "force", "save-baseline")
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Changed || slices.Contains(omit, f.Name) {
			return
		}
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if f.Name == "set" {
				value = guard.Setting(value)
			}
			switch f.NoOptDefVal {
			case "":
				words = append(words, "--"+f.Name, value)
			case value:
				words = append(words, "--"+f.Name)
			default:
				words = append(words, "--"+f.Name+"="+value)
			}
		}
	})
	return shellWords(words)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWords joins words so that a POSIX shell reads the same ones back.
func shellWords(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
