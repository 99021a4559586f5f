// Package trafficcsv reads traffic from a CSV file as monitoring tools and
// spreadsheets export it: a timestamp for each call, or a time and a rate.
package trafficcsv

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/settings"
)

// Limits that bound the memory of reading a file.
const (
	maxRows    = 10_000_000
	maxRowSize = 1 << 20
)

// maxTitleRows is how far down the first row of data may be.
const maxTitleRows = 50

// Options settle what a file leaves unclear. Empty strings ask Parse to tell.
type Options struct {
	Time   string // the header of the times
	Column string // the header of the values, or "none"
	Per    string // second, minute, hour or row
}

// Traffic is the content of a file.
type Traffic struct {
	// Times are sorted, and start at 0.
	Times []time.Duration
	// Rates, if not nil, holds the calls per second from each time to the next,
	// or to End. Otherwise each time is one call.
	Rates []float64
	End   time.Duration
}

// lineError is a fault at one line of the file.
type lineError struct {
	line int
	text string
}

func (e *lineError) Error() string { return e.text }

func errorAt(line int, format string, args ...any) error {
	return &lineError{line, fmt.Sprintf(format, args...)}
}

// Parse reads a file's content. The filename only places errors.
func Parse(filename string, data []byte, options Options) (*Traffic, error) {
	traffic, err := parse(data, options)
	if at, ok := errors.AsType[*lineError](err); ok {
		filename = fmt.Sprintf("%s:%d", filename, at.line)
	} else if at, ok := errors.AsType[*csv.ParseError](err); ok {
		filename, err = fmt.Sprintf("%s:%d", filename, at.StartLine), at.Err
	}
	if err != nil {
		return nil, &settings.Error{Place: filename, Message: err.Error()}
	}
	return traffic, nil
}

// tidyLines ends every line with \n alone, and holds the lines to the limits.
func tidyLines(data []byte) ([]byte, error) {
	if max(bytes.Count(data, []byte("\n")), bytes.Count(data, []byte("\r"))) > maxRows {
		return nil, fmt.Errorf("the file has more than the limit of %d million rows; export rates in place of timestamps", maxRows/1_000_000)
	}
	if bytes.ContainsRune(data, '\r') {
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if len(line) > maxRowSize {
			return nil, errorAt(number, "this row is longer than the limit of %d MiB", maxRowSize>>20)
		}
	}
	return data, nil
}

// row is one line of data.
type row struct {
	line        int
	time, value string
}

func parse(data []byte, options Options) (*Traffic, error) {
	data, err := tidyLines(settings.UTF8(data))
	if err != nil {
		return nil, err
	}
	table, err := findTable(data, options)
	if err != nil {
		return nil, err
	}
	var rows []row
	reader := newReader(data, table.separator)
	for {
		cells, line, err := next(reader)
		switch {
		case errors.Is(err, io.EOF):
			return table.traffic(rows)
		case err != nil:
			return nil, err
		case line < table.firstLine, slices.Equal(cells, table.header):
			continue
		case len(cells) > table.width:
			return nil, errorAt(line, "this row has %d cells where the table has %d; quote any that holds a %q", len(cells), table.width, table.separator)
		}
		rows = append(rows, row{line, cell(cells, table.time), cell(cells, table.value)})
	}
}

func newReader(data []byte, separator rune) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(data))
	reader.Comma, reader.Comment, reader.FieldsPerRecord, reader.ReuseRecord = separator, '#', -1, true
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

// next returns the next row that is not blank, less its empty cells at the end.
func next(reader *csv.Reader) (cells []string, line int, err error) {
	for len(cells) == 0 {
		if cells, err = reader.Read(); err != nil {
			return nil, 0, err
		}
		line, _ = reader.FieldPos(0)
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
	}
	return cells, line, nil
}

func cell(cells []string, i int) string {
	if i < 0 || i >= len(cells) {
		return ""
	}
	return cells[i]
}

func (t *table) traffic(rows []row) (*Traffic, error) {
	times, err := readTimes(rows, cell(t.header, t.time), t.separator)
	if err != nil {
		return nil, err
	}
	if t.value < 0 {
		slices.Sort(times)
		return &Traffic{Times: spread(times), End: times[len(times)-1]}, nil
	}
	values, err := readNumbers(rows, func(r row) string { return r.value }, t.separator)
	if err != nil {
		return nil, err
	}
	if len(rows) < 2 {
		return nil, errorAt(rows[0].line, "one row does not say how long its rate lasts; use a stream with rate")
	}
	order := make([]int, len(rows))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(times[a], times[b]) })
	// A row lasts until the next, but no longer than rows usually do if it is a
	// count: monitoring tools leave out the intervals that had no calls.
	step := settings.MaxDuration
	for n, i := range order[1:] {
		if before := order[n]; times[before] == times[i] {
			return nil, errorAt(rows[i].line, "the time %q is also on line %d; export one series, or set column: none if each row is a call", rows[i].time, rows[before].line)
		}
		step = min(step, times[i]-times[order[n]])
	}
	last := len(order) - 1
	traffic := &Traffic{End: 2*times[order[last]] - times[order[last-1]]}
	if t.per == 0 {
		traffic.End = times[order[last]] + step
	}
	for n, i := range order {
		traffic.Times = append(traffic.Times, times[i])
		traffic.Rates = append(traffic.Rates, values[i]/cmp.Or(t.per, step).Seconds())
		if t.per == 0 && n < last && times[order[n+1]]-times[i] >= 2*step {
			traffic.Times, traffic.Rates = append(traffic.Times, times[i]+step), append(traffic.Rates, 0)
		}
	}
	return traffic, nil
}

// spread spaces out the calls within each second, if the file's times are whole
// seconds. Left as they are, they would be a herd that the log's clock invented.
func spread(times []time.Duration) []time.Duration {
	if slices.ContainsFunc(times, func(t time.Duration) bool { return t%time.Second != 0 }) {
		return times
	}
	for rest := times; len(rest) > 0; {
		n, _ := slices.BinarySearch(rest, rest[0]+1)
		for i := range n {
			rest[i] += time.Second * time.Duration(i) / time.Duration(n)
		}
		rest = rest[n:]
	}
	return times
}
