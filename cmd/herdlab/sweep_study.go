package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/herdlab/herdlab/internal/render"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/report"
	"github.com/herdlab/herdlab/results"
	"github.com/herdlab/herdlab/scenarios/sweep"
	"github.com/herdlab/herdlab/scenarios/tune"
)

// study is a sweep or a search: many runs, which are saved as one record.
type study struct {
	encode func() ([]byte, error)
	write  func(io.Writer, report.Format, report.Options) error
	exit   error // gives the exit status
}

// easeCollection makes the garbage collector wait for 40 MB of garbage at least,
// until the function that it returns is called. A study's many short trials keep
// little alive, so it would otherwise spend a third of its time collecting. A
// higher GOGC would do that too, but would multiply the memory of a large scenario.
func easeCollection() func() {
	ballast := make([]byte, 40<<20) // never touched, so it takes no real memory
	return func() { runtime.KeepAlive(ballast) }
}

func (s study) save(dir string, replace bool) error {
	var page bytes.Buffer
	record, err := s.encode()
	if err := errors.Join(err, s.write(&page, render.HTML, report.Options{})); err != nil {
		return err
	}
	return report.SaveFiles(dir, replace, map[string][]byte{results.FileName: record, report.PageName: page.Bytes()})
}

// reportStudy does the work of report if path holds a study. It returns notRun, the
// error from reading path as a run, if it does not.
func reportStudy(cmd *cobra.Command, path string, output *outputFlags, notRun error) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, results.FileName)
	}
	var head struct {
		Kind   string
		Format int
		// Only a record has one of these: a summary has the same kind, but neither.
		Points, Runs json.RawMessage
	}
	if _, unreadable := errors.AsType[*fs.PathError](notRun); unreadable {
		return notRun
	}
	data, err := settings.ReadAtMost(path, results.MaxFileSize)
	if data = settings.UTF8(data); err != nil || json.Unmarshal(data, &head) != nil || head.Format > results.Format {
		return notRun
	}
	var result study
	switch {
	case head.Kind != sweep.Kind && head.Kind != tune.Kind:
		return notRun
	case head.Points == nil && head.Runs == nil:
		return fmt.Errorf("%s is the summary that --format json prints; give the folder that %s saved", path, head.Kind)
	case head.Kind == sweep.Kind:
		record, err := sweep.Decode(data)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		result = sweepStudy(record)
	default:
		record, err := tune.Decode(data)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		result = tuneStudy(record, tune.Summarise(record))
	}
	for _, flag := range []string{"expect", "baseline", "save-baseline"} {
		if cmd.Flags().Changed(flag) {
			return fmt.Errorf("--%s is for a run, and %s was saved by %s", flag, path, head.Kind)
		}
	}
	return errors.Join(output.show(cmd, []string{results.FileName, report.PageName}, result.save, result.write), result.exit)
}
