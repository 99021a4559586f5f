package main

import (
	"fmt"

	"github.com/spf13/cobra"
	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/herdlab/herdlab/cmd/internal/export"
)

// exportFlags write each live call as a vegeta result.
type exportFlags struct {
	path string
	file *export.File // nil until open
}

func (f *exportFlags) add(cmd *cobra.Command) {
	flagsOf(cmd).text(&f.path, "export", "", omitted, "write each call to this `file` for vegeta report and vegeta plot: .bin, .json or .csv")
}

// results returns nil if there is to be no export.
func (f *exportFlags) results() func(*vegeta.Result) {
	if f.path == "" {
		return nil
	}
	return func(result *vegeta.Result) { f.file.Add(result) }
}

func (f *exportFlags) open(replace bool) (err error) {
	if f.path == "" {
		return nil
	}
	if f.file, err = export.Create(f.path, replace); err != nil {
		return fmt.Errorf("--export: %w", err)
	}
	return nil
}

func (f *exportFlags) close() error {
	if f.file == nil {
		return nil
	}
	if err := f.file.Close(); err != nil {
		return exitError{exitInvalid, err}
	}
	return nil
}
