package results

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/herdlab/herdlab/internal/settings"
)

const (
	// FileName is the name of the record in a run's folder.
	FileName = "run.json"
	// MaxFileSize is the size in bytes of the largest record that Read opens.
	MaxFileSize = 512 << 20
	// MaxTrials is the most trials in one record.
	MaxTrials = 250_000
)

// CheckTrials refuses a run with so many trials that its record, at about a
// kilobyte each, could be too large to open again.
func CheckTrials(strategies, seeds int) error {
	if trials := strategies * seeds; trials > MaxTrials {
		return fmt.Errorf("%d strategies × %d seeds are %d trials, more than the limit of %d", strategies, seeds, trials, MaxTrials)
	}
	return nil
}

// Read opens a saved run, given its folder or its run.json.
func Read(path string) (*Run, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, FileName)
	}
	data, err := settings.ReadAtMost(path, MaxFileSize)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("no saved run at %s: give a run's folder, or its %s", path, FileName)
	} else if err != nil {
		return nil, err
	}
	run, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return run, nil
}

// Decode reads the content of a run.json.
func Decode(data []byte) (*Run, error) {
	var file struct {
		Run
		Kind   string          // of a record that is not a run, such as a sweep
		Policy json.RawMessage // which only an audit has
	}
	data = settings.UTF8(data)
	err := json.Unmarshal(data, &file)
	run := file.Run
	if err != nil {
		// A newer format may fail anywhere, so look at its number alone.
		_ = json.Unmarshal(data, &struct{ Format *int }{&run.Format})
	}
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	switch {
	case run.Format > Format:
		return nil, fmt.Errorf("saved in format %d by a newer herdlab; this one reads up to format %d", run.Format, Format)
	case len(data) == 0:
		return nil, errors.New("the file is empty: it was cut short, or never written")
	case isSyntax && syntax.Offset >= int64(len(data)):
		return nil, fmt.Errorf("the run is cut short after %d bytes", len(data))
	case isSyntax:
		return nil, fmt.Errorf("not a saved run: %w at byte %d", err, syntax.Offset)
	case file.Kind != "":
		return nil, fmt.Errorf(`it holds a %q, not a run; only "herdlab report" reads it`, file.Kind)
	case file.Policy != nil:
		return nil, errors.New(`it holds an audit, not a run; only "herdlab audit --baseline" reads it`)
	case run.Format < 1 || run.Engine == "" || run.Scenario.Name == "":
		return nil, fmt.Errorf("not a saved run: give the %s in a run's folder, not the summary that --format json prints", FileName)
	case err == nil:
		err = run.check()
	}
	if err != nil {
		return nil, fmt.Errorf("the run is damaged: %w", err)
	}
	return &run, nil
}

// check holds a run to what readers take for granted.
func (r *Run) check() error {
	for _, s := range r.Strategies {
		if s == nil {
			return errors.New("a strategy is null")
		}
		t := &s.Timeline
		whole := (t.Step >= PeakWindow || t.Len() == 0) && len(t.Latency) == Latencies(t.Len())
		for _, series := range t.Series() {
			whole = whole && len(*series) == t.Len()
		}
		if !whole {
			return fmt.Errorf("the timeline of %q is not whole", s.Name)
		}
		for _, trial := range s.Trials {
			if sum(trial.Outcomes[:]) != trial.Calls {
				return fmt.Errorf("the outcomes of %q do not sum to its calls", s.Name)
			}
		}
	}
	return nil
}

// Encode returns the content of the run's run.json.
func (r *Run) Encode() ([]byte, error) {
	data, err := json.Marshal(r)
	return append(data, '\n'), err
}

// WriteFile puts data at path whole or not at all, even if the process is killed.
func WriteFile(path string, data []byte) error {
	temporary := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+"."+rand.Text()[:8])
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		defer os.Remove(temporary)
		_, err = file.Write(data)
		for _, next := range []error{file.Sync(), file.Close()} {
			if err == nil {
				err = next
			}
		}
	}
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	return nil
}
