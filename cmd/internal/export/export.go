// Package export writes calls as the results that "vegeta report" and "vegeta plot" read.
package export

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/timers"
)

// heldResults is how many results wait for calls that started before them.
const heldResults = 500_000

// Writer writes results without their headers and credentials. The plot loses
// whatever follows a gap in the sequence numbers, so results are put in order and
// numbered afresh. It is not safe for concurrent use.
type Writer struct {
	out    *bufio.Writer
	encode vegeta.Encoder
	epoch  time.Time
	held   timers.Queue[*heldResult]
	next   map[string]uint64 // the next sequence number of each attack
	err    error
}

type heldResult struct {
	vegeta.Result
	place timers.Handle
}

// NewWriter writes to out in the encoding that the name of its file suggests: CSV
// for .csv, JSON for .json and .jsonl, and otherwise vegeta's own gob.
func NewWriter(out io.Writer, filename string) *Writer {
	w := &Writer{out: bufio.NewWriterSize(out, 64<<10), epoch: time.Now(), next: map[string]uint64{}}
	switch strings.ToLower(filepath.Ext(filename)) {
	case ".csv":
		w.encode = vegeta.NewCSVEncoder(w.out)
	case ".json", ".jsonl", ".ndjson":
		w.encode = vegeta.NewJSONEncoder(w.out)
	default:
		w.encode = vegeta.NewEncoder(w.out)
	}
	return w
}

// Add takes one result.
func (w *Writer) Add(result *vegeta.Result) {
	r := &heldResult{Result: *result}
	r.Headers, r.Body = nil, nil
	w.held.Set(&r.place, r.Timestamp.Sub(w.epoch), r)
	if w.held.Len() > heldResults {
		w.writeEarliest()
	}
}

func (w *Writer) writeEarliest() {
	r := &w.held.Pop().Result
	r.URL = guard.URL(r.URL)
	r.Seq = w.next[r.Attack]
	w.next[r.Attack]++
	// An error from net/http starts with the URL, which would also make each one distinct.
	if _, cause, quoted := strings.Cut(r.Error, `": `); quoted {
		r.Error = guard.Text(cause)
	}
	if w.err == nil {
		w.err = w.encode(r)
	}
}

// Flush writes what is held, and returns the first error that there was.
func (w *Writer) Flush() error {
	for w.held.Len() > 0 {
		w.writeEarliest()
	}
	return cmp.Or(w.err, w.out.Flush())
}

// File is a Writer to a file, which takes its name only when it is whole.
type File struct {
	*Writer
	path string
	file *os.File
}

// Create begins the file at path. A pipe or a device is written directly.
func Create(path string, replace bool) (*File, error) {
	var file *os.File
	info, err := os.Stat(path)
	switch exists := err == nil; {
	case exists && !info.Mode().IsRegular():
		file, err = os.OpenFile(path, os.O_WRONLY, 0)
	case exists && !replace:
		err = fmt.Errorf("%s already exists; choose another name, or replace it with --force", path)
	default:
		if err = os.MkdirAll(filepath.Dir(path), 0o777); err == nil {
			file, err = os.OpenFile(fmt.Sprintf("%s.%d.part", path, os.Getpid()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		}
	}
	if err != nil {
		return nil, err
	}
	return &File{Writer: NewWriter(file, path), path: path, file: file}, nil
}

// Close finishes the file. With no result, it leaves what was at the path alone.
func (f *File) Close() error {
	err := errors.Join(f.Flush(), f.file.Close())
	if part := f.file.Name(); part != f.path {
		if err == nil && len(f.next) > 0 {
			err = os.Rename(part, f.path)
		}
		_ = os.Remove(part) // if it is still there
	}
	if cause, ok := errors.AsType[*os.PathError](err); ok {
		err = cause.Err
	}
	if err != nil {
		return fmt.Errorf("the calls were not exported to %s: %w", f.path, err)
	}
	return nil
}
