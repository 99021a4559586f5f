package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/herdlab/herdlab/cmd/internal/rehearse"
)

// exportFlags write each live call as a vegeta result. The file takes its name
// only when it is whole.
type exportFlags struct {
	path   string
	file   *os.File
	export *rehearse.Export
	calls  int
}

func (f *exportFlags) add(cmd *cobra.Command) {
	flagsOf(cmd).text(&f.path, "export", "", omitted, "write each call to this `file` for vegeta report and vegeta plot: .bin, .json or .csv")
}

// results returns nil if there is to be no export.
func (f *exportFlags) results() func(*vegeta.Result) {
	if f.path == "" {
		return nil
	}
	return func(result *vegeta.Result) {
		f.calls++
		f.export.Add(result)
	}
}

func (f *exportFlags) open(replace bool) (err error) {
	if f.path == "" {
		return nil
	}
	info, missing := os.Stat(f.path)
	switch {
	case missing == nil && !info.Mode().IsRegular(): // a pipe or a device
		f.file, err = os.OpenFile(f.path, os.O_WRONLY, 0)
	case missing == nil && !replace:
		err = fmt.Errorf("%s already exists; choose another name, or replace it with --force", f.path)
	default:
		if err = os.MkdirAll(filepath.Dir(f.path), 0o777); err == nil {
			f.file, err = os.OpenFile(fmt.Sprintf("%s.%d.part", f.path, os.Getpid()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		}
	}
	if err != nil {
		return fmt.Errorf("--export: %w", err)
	}
	f.export = rehearse.NewExport(f.file, f.path)
	return nil
}

func (f *exportFlags) close() error {
	if f.file == nil {
		return nil
	}
	err := errors.Join(f.export.Flush(), f.file.Close())
	if part := f.file.Name(); part != f.path {
		if err == nil && f.calls > 0 {
			err = os.Rename(part, f.path)
		}
		_ = os.Remove(part) // if it is still there
	}
	if cause, ok := errors.AsType[*os.PathError](err); ok {
		err = cause.Err
	}
	if err != nil {
		return exitf(exitInvalid, "the calls were not exported to %s: %w", f.path, err)
	}
	return nil
}
