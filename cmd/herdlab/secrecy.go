package main

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/herdlab/herdlab/internal/guard"
)

// secrecy says what may be written down of a flag's value: in the command that a run
// saves, and in Kubernetes manifests.
type secrecy struct {
	// omit leaves the flag out of both.
	omit bool
	// redact returns a value without its credentials. The saved command has that, and
	// pods get a value that it changes through the Secret.
	redact func(string) string
	// readFile reads the file that a value names, which pods get through the Secret.
	readFile func(value string) (path string, data []byte, err error)
	// inScenario says that the scenario which pods get has the flag's effect already.
	inScenario bool
}

var (
	// asGiven is for a value that cannot hold a credential.
	asGiven = redacted(func(value string) string { return value })
	// omitted is for a flag that is no part of what was measured, such as where to save it.
	omitted = secrecy{omit: true}
	// unmarked is for free text that was declared with no secrecy.
	unmarked = redacted(func(string) string { return guard.Redacted })
)

func redacted(redact func(string) string) secrecy { return secrecy{redact: redact} }

// secretFile is for the path of a file that may hold credentials.
func secretFile(read func(path string) ([]byte, error)) secrecy {
	how := asGiven
	how.readFile = func(path string) (string, []byte, error) {
		if path == "" {
			return "", nil, nil
		}
		data, err := read(path)
		return path, data, err
	}
	return how
}

// named is for values that may start with NAME=, which is kept.
func (how secrecy) named() secrecy {
	named := how
	named.redact = func(text string) string {
		_, value := cutName(text)
		return strings.TrimSuffix(text, value) + how.redact(value)
	}
	if how.readFile != nil {
		named.readFile = func(text string) (string, []byte, error) {
			_, path := cutName(text)
			return how.readFile(path)
		}
	}
	return named
}

// changesScenario is for a flag whose only effect is on the scenario.
func (how secrecy) changesScenario() secrecy {
	how.inScenario = true
	return how
}

// markedValue is a flag's value with its secrecy.
type markedValue struct {
	pflag.Value
	secrecy secrecy
}

// IsBoolFlag is how pflag's help tells a switch.
func (v markedValue) IsBoolFlag() bool { return v.Type() == "bool" }

// bareValue returns a flag's value without its secrecy.
func bareValue(flag *pflag.Flag) pflag.Value {
	if marked, ok := flag.Value.(markedValue); ok {
		return marked.Value
	}
	return flag.Value
}

// secrecyOf returns a flag's secrecy. Known is false for free text that has none.
func secrecyOf(flag *pflag.Flag) (how secrecy, known bool) {
	if marked, ok := flag.Value.(markedValue); ok {
		return marked.secrecy, true
	}
	switch flag.Value.Type() {
	case "bool", "int", "int64", "uint64", "duration":
		return asGiven, true
	}
	return unmarked, false
}

// givenValues returns what the command line gave a flag, if anything.
func givenValues(flag *pflag.Flag) []string {
	if !flag.Changed {
		return nil
	}
	if list, ok := bareValue(flag).(pflag.SliceValue); ok {
		return list.GetSlice()
	}
	return []string{flag.Value.String()}
}

// savedCommand returns the command that reproduces a run, without its credentials.
func savedCommand(cmd *cobra.Command, args []string) string {
	words := append(strings.Fields(cmd.CommandPath()), args...)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		how, _ := secrecyOf(flag)
		if how.omit {
			return
		}
		for _, value := range givenValues(flag) {
			switch shown := how.redact(value); flag.NoOptDefVal {
			case "":
				words = append(words, "--"+flag.Name, shown)
			case shown:
				words = append(words, "--"+flag.Name)
			default:
				words = append(words, "--"+flag.Name+"="+shown)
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
