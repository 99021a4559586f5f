package rehearse

import (
	"bufio"
	"cmp"
	"io"
	"path/filepath"
	"strings"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/timers"
)

// heldResults is how many results wait for calls that started before them.
const heldResults = 500_000

// Export writes results that "vegeta report" and "vegeta plot" read, without their
// headers and credentials. The plot loses whatever follows a gap in the sequence
// numbers, so results are put in order and numbered afresh. It is not safe for
// concurrent use.
type Export struct {
	out    *bufio.Writer
	encode vegeta.Encoder
	epoch  time.Time
	held   timers.Queue[*exported]
	next   map[string]uint64
	err    error
}

type exported struct {
	vegeta.Result
	place timers.Handle
}

// NewExport writes to w in the encoding that the name of its file suggests: CSV
// for .csv, JSON for .json and .jsonl, and otherwise vegeta's own gob.
func NewExport(w io.Writer, filename string) *Export {
	e := &Export{out: bufio.NewWriterSize(w, 64<<10), epoch: time.Now(), next: map[string]uint64{}}
	switch strings.ToLower(filepath.Ext(filename)) {
	case ".csv":
		e.encode = vegeta.NewCSVEncoder(e.out)
	case ".json", ".jsonl", ".ndjson":
		e.encode = vegeta.NewJSONEncoder(e.out)
	default:
		e.encode = vegeta.NewEncoder(e.out)
	}
	return e
}

// Add takes one result. It suits [Options.Results].
func (e *Export) Add(result *vegeta.Result) {
	r := &exported{Result: *result}
	r.Headers, r.Body = nil, nil
	if e.held.Set(&r.place, r.Timestamp.Sub(e.epoch), r); e.held.Len() > heldResults {
		e.write()
	}
}

func (e *Export) write() {
	r := &e.held.Pop().Result
	r.Seq, r.URL = e.next[r.Attack], guard.URL(r.URL)
	e.next[r.Attack]++
	// An error from net/http starts with the URL, which would also make each one distinct.
	if _, cause, quoted := strings.Cut(r.Error, `": `); quoted {
		r.Error = guard.Text(cause)
	}
	if e.err == nil {
		e.err = e.encode(r)
	}
}

// Flush writes what is held, and returns the first error that there was.
func (e *Export) Flush() error {
	for e.held.Len() > 0 {
		e.write()
	}
	return cmp.Or(e.err, e.out.Flush())
}
