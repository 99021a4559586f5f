package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/cmd/internal/shard"
	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/store"
)

const (
	// defaultOut is the folder under which results are saved.
	defaultOut = "herdlab-out"
	// toLog is the --out that prints a record for merge, in place of saving it.
	toLog = "-"
)

// result is what a command has made or opened, ready for outputFlags.deliver.
type result struct {
	// name goes into the name of its default folder.
	name string
	// record is saved beside the page. With no kind, only the page is saved.
	kind   store.Kind
	record any
	// write writes its report, and its page. A record for merge has neither.
	write func(io.Writer, render.Format, render.Options) error
	// status is called last, if set, and returns the error that gives the exit status.
	status func() error
	// unrepeatable has it saved in a temporary folder, if its own fails.
	unrepeatable bool
}

func (r result) save(dir string, replace bool) error {
	if r.write == nil {
		return store.Save(dir, replace, r.kind, r.record, nil)
	}
	writePage := func(w io.Writer) error { return r.write(w, render.HTML, render.Options{}) }
	if r.kind != "" {
		return store.Save(dir, replace, r.kind, r.record, writePage)
	}
	var page bytes.Buffer
	if err := writePage(&page); err != nil {
		return err
	}
	return store.SaveFiles(dir, replace, map[string][]byte{store.PageFile: page.Bytes()})
}

// outputFlags say what to print and where to save.
type outputFlags struct {
	format render.Format
	out    string
	force  bool

	// onlyIfAsked is set by a command that measures nothing, and so saves only with --out.
	onlyIfAsked bool
	// mayLog is set by a command that takes --out -.
	mayLog bool
	// savedIn is the folder of the latest save.
	savedIn string
}

func (f *outputFlags) add(cmd *cobra.Command) {
	outUsage := "the `folder` to save in (default: a new one under " + defaultOut + ")"
	if f.onlyIfAsked {
		outUsage = "also save it, with its HTML page, in this `folder`"
	}
	f.format = render.Terminal
	flags := flagSet{cmd.Flags()}
	flags.value(&f.format, "format", omitted, "what to print: "+strings.Join(render.Formats(), ", "))
	flags.text(&f.out, "out", "", omitted, outUsage)
	flags.BoolVar(&f.force, "force", false, "replace what is already saved in --out, or a baseline that the run fails")
	flags.mark("force", omitted)
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(render.Formats(), cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.MarkFlagDirname("out")
}

// logs reports whether the record is to be printed for merge, in place of a report.
func (f *outputFlags) logs() bool { return f.mayLog && f.out == toLog }

// check finds out, before the work starts, whether its result could be delivered.
func (f *outputFlags) check(cmd *cobra.Command, kind store.Kind) error {
	switch {
	case f.logs() && cmd.Flags().Changed("format"):
		return errors.New("--out - prints the record in place of a report; give --format to herdlab merge")
	case f.logs():
		return nil
	case kind == "":
		return explainExisting(store.CheckFiles(f.out, f.force, store.PageFile))
	}
	return explainExisting(store.CheckSave(f.folder(string(kind)), f.force, kind))
}

// deliver saves a result, prints its report, and returns the error that gives the exit status.
func (f *outputFlags) deliver(cmd *cobra.Command, r result) error {
	if f.onlyIfAsked && f.out != "" {
		if err := f.check(cmd, r.kind); err != nil {
			return err
		}
	}
	var err error
	switch {
	case f.logs():
		err = logRecord(cmd.OutOrStdout(), r)
	case f.onlyIfAsked && f.out == "":
		err = f.print(cmd, r.write)
	default:
		err = f.saveAndPrint(cmd, r)
	}
	if r.status == nil {
		return err
	}
	return errors.Join(err, r.status())
}

func (f *outputFlags) print(cmd *cobra.Command, write func(io.Writer, render.Format, render.Options) error) error {
	if err := write(cmd.OutOrStdout(), f.format, terminalOptions(cmd.OutOrStdout())); !readerLeft(err) {
		return err
	}
	return nil
}

// save saves a result. A later one replaces it, in the same folder.
func (f *outputFlags) save(r result) error {
	if f.savedIn != "" {
		return r.save(f.savedIn, true)
	}
	dir := f.folder(r.name)
	err := r.save(dir, f.force && f.out != "")
	for tries := 0; f.out == "" && errors.Is(err, store.ErrExists) && tries < 100; tries++ {
		dir = f.folder(r.name) // another herdlab took the name first
		err = r.save(dir, false)
	}
	if err == nil {
		f.savedIn = dir
	}
	return explainExisting(err)
}

// saveAndPrint prints the report even if saving failed, so that nothing measured is lost.
func (f *outputFlags) saveAndPrint(cmd *cobra.Command, r result) error {
	err := f.save(r)
	if err != nil && r.unrepeatable {
		err = saveElsewhere(r, err)
	}
	printErr := f.print(cmd, r.write)
	if err != nil {
		return exitf(exitInvalid, "not saved: %w", err)
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "\nSaved. Open %s\n", render.Plain(filepath.Join(f.savedIn, store.PageFile)))
	return printErr
}

// saveElsewhere saves in a temporary folder, and adds its path to the first failure.
func saveElsewhere(r result, failure error) error {
	dir, err := os.MkdirTemp("", "herdlab-run-")
	if err != nil {
		return failure
	}
	if err := r.save(dir, false); err != nil {
		_ = os.Remove(dir)
		return failure
	}
	return fmt.Errorf("%w\nsaved the run in %s instead", failure, dir)
}

func logRecord(w io.Writer, r result) error {
	record, err := store.Encode(r.kind, r.record)
	if err == nil {
		err = shard.WriteLines(w, record)
	}
	if err != nil {
		return exitf(exitInvalid, "not printed: %w", saveElsewhere(r, err))
	}
	return nil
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

func explainExisting(err error) error {
	if errors.Is(err, store.ErrExists) {
		return fmt.Errorf("%w; choose another --out, or replace it with --force", err)
	}
	return err
}

// openLog opens a file to append to.
func openLog(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
}
