package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
)

// defaultOut is the folder under which runs are saved.
const defaultOut = "herdlab-out"

var errNotSaved = errors.New("not saved")

// outputFlags say what to print and where to save.
type outputFlags struct {
	format report.Format
	out    string
	force  bool
}

func (f *outputFlags) add(cmd *cobra.Command) {
	f.format = render.Terminal
	flags := cmd.Flags()
	flags.Var(&f.format, "format", "what to print: "+strings.Join(render.Formats(), ", "))
	flags.StringVar(&f.out, "out", "", "the `folder` to save in (default: a new one under "+defaultOut+")")
	flags.BoolVar(&f.force, "force", false, "replace what is already saved in --out")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(render.Formats(), cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.MarkFlagDirname("out")
}

var notInFolderName = regexp.MustCompile(`[^\pL\pN+_-]+`)

// folder returns --out, or else a path that is not yet taken.
func (f *outputFlags) folder(name string) string {
	if f.out != "" {
		return f.out
	}
	name = fmt.Sprintf("%s-%.60s", time.Now().Format("2006-01-02-150405"), notInFolderName.ReplaceAllString(name, "-"))
	path := filepath.Join(defaultOut, name)
	for n := 2; ; n++ {
		if _, err := os.Lstat(path); err != nil {
			return path
		}
		path = filepath.Join(defaultOut, fmt.Sprintf("%s-%d", name, n))
	}
}

// check finds out, before a run starts, whether it could be saved.
func (f *outputFlags) check() error {
	return explainExisting(report.CheckSave(f.folder("run"), f.force))
}

func explainExisting(err error) error {
	if errors.Is(err, report.ErrExists) {
		return fmt.Errorf("%w; choose another --out, or replace it with --force", err)
	}
	return err
}

// publish has save fill the chosen folder, then prints the report, and last says
// where its page is. Saving comes first, since a closed pipe ends the process; the
// report is printed even if saving failed, so that nothing measured is lost.
func (f *outputFlags) publish(cmd *cobra.Command, name string, save func(dir string, replace bool) error,
	write func(io.Writer, report.Format, report.Options) error,
) error {
	dir := f.folder(name)
	err := save(dir, f.force && f.out != "")
	for tries := 0; f.out == "" && errors.Is(err, report.ErrExists) && tries < 100; tries++ {
		dir = f.folder(name) // another herdlab took the name first
		err = save(dir, false)
	}
	printed := write(cmd.OutOrStdout(), f.format, terminalOptions(cmd.OutOrStdout()))
	if err != nil {
		return exitf(exitInvalid, "%w: %w", errNotSaved, explainExisting(err))
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "\nSaved. Open %s\n", render.Plain(filepath.Join(dir, report.PageName)))
	return printed
}

// deliver publishes a run, and returns the error that gives the exit status.
func (f *outputFlags) deliver(cmd *cobra.Command, run *results.Run, gate *gateFlags) error {
	run.Version = version()
	gate.attach(run)
	summary := report.Summarise(run)
	err := f.publish(cmd, run.Scenario.Name,
		func(dir string, replace bool) error { return report.Save(dir, run, replace) }, summary.Write)
	return errors.Join(err, gate.finish(run, summary))
}

// terminalOptions turns colour on only for a terminal, and only without NO_COLOR.
func terminalOptions(w io.Writer) report.Options {
	if !isTerminal(w) {
		return report.Options{}
	}
	width, _, _ := term.GetSize(int(w.(*os.File).Fd())) // 0 if unknown
	return report.Options{Colour: os.Getenv("NO_COLOR") == "", Width: width}
}
