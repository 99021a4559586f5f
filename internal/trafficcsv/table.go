package trafficcsv

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/settings"
)

// table says where in a file the data is.
type table struct {
	separator rune
	header    []string // nil if there is none
	first     []string // the first row of data
	firstLine int
	width     int

	time, value int           // columns; value is -1 if each row is a call
	per         time.Duration // what the values count per; 0 for per row
}

var (
	timeHeader  = regexp.MustCompile(`(?i)^\W*(t|ts|at|when|offset|elapsed|epoch|seconds?|ms)\b|time ?stamp|^\W*_?(date|time)|_at$`)
	countHeader = regexp.MustCompile(`(?i)count|requests|calls|hits|total`)
	rateHeaders = []struct {
		pattern *regexp.Regexp
		per     time.Duration
	}{
		{regexp.MustCompile(`(?i)(/|per)[ _-]?m(in|inute)?\b|rpm`), time.Minute},
		{regexp.MustCompile(`(?i)(/|per)[ _-]?h(r|our)?\b`), time.Hour},
		{regexp.MustCompile(`(?i)(/|per)[ _-]?s(ec|econd)?\b|[rqt]ps|rate`), time.Second},
	}
	periods = map[string]time.Duration{"second": time.Second, "minute": time.Minute, "hour": time.Hour, "row": 0}
)

// findTable finds the first row that holds a time, under each separator, and
// takes the separator that splits its header best. A comma comes last, since it
// may be a decimal mark.
func findTable(data []byte, options Options) (*table, error) {
	var best *table
	for _, separator := range "\t;|," {
		t := firstRow(data, separator)
		if t != nil && (best == nil || best.width == 1 && t.width > 1 && (t.header != nil || best.header == nil)) {
			best = t
		}
	}
	if best == nil {
		return nil, fmt.Errorf("found no time in the first %d rows; write times as 2027-01-02T09:30:00Z, as Unix time or as seconds from the start", maxTitleRows)
	}
	if err := best.chooseColumns(options); err != nil {
		return nil, errorAt(best.firstLine, "%v", err)
	}
	return best, nil
}

func firstRow(data []byte, separator rune) *table {
	t := &table{separator: separator}
	reader := newReader(data, separator)
	for range maxTitleRows {
		cells, line, err := next(reader)
		if err != nil {
			return nil
		}
		// A title such as "Exported,2027-01-02" has a time too, but data that starts
		// with text has a header over it which names its times.
		titled := slices.ContainsFunc(t.header, timeHeader.MatchString)
		if isTime(cells[0]) || slices.ContainsFunc(cells, isTime) && (titled || cells[0] == "") {
			if len(t.header) < len(cells) {
				t.header = nil
			}
			t.first, t.firstLine, t.width = slices.Clone(cells), line, max(len(cells), len(t.header))
			return t
		}
		t.header = slices.Clone(cells)
	}
	return nil
}

func (t *table) named(name string) (int, error) {
	if found, ok := settings.Match(name, t.header); ok {
		return slices.Index(t.header, found), nil
	}
	if t.header == nil {
		return 0, fmt.Errorf("the file has no header row, so no column is named %q", name)
	}
	return 0, fmt.Errorf("no column is named %q; %s", name, settings.Suggest(name, t.header))
}

// columns returns those of the first row that pass the test.
func (t *table) columns(test func(i int, header, value string) bool) (found []int, names string) {
	var headers []string
	for i := range t.width {
		if test(i, cell(t.header, i), cell(t.first, i)) {
			found, headers = append(found, i), append(headers, fmt.Sprintf("%q", cell(t.header, i)))
		}
	}
	return found, strings.Join(headers, " or ")
}

func (t *table) chooseColumns(options Options) (err error) {
	times, names := t.columns(func(_ int, header, value string) bool { return timeHeader.MatchString(header) && isTime(value) })
	switch {
	case options.Time != "":
		t.time, err = t.named(options.Time)
	case len(times) > 1:
		err = fmt.Errorf("the times could be %s; name one with time: in the replay block", names)
	case len(times) == 1:
		t.time = times[0]
	default:
		t.time = slices.IndexFunc(t.first, isTime)
	}
	if err == nil {
		err = t.chooseValue(options.Column)
	}
	if err != nil || t.value < 0 {
		return err
	}
	per, known := periods[options.Per]
	if !known {
		per, known = period(cell(t.header, t.value))
	}
	t.per = per
	if !known {
		return fmt.Errorf("the header %q does not say what its values count; in the replay block set per: second, minute, hour or row, or column: none if each row is a call",
			cell(t.header, t.value))
	}
	return nil
}

func (t *table) chooseValue(name string) (err error) {
	numbers, names := t.columns(func(i int, header, value string) bool {
		return i != t.time && (numberForm.MatchString(value) || value == "" && header != "" || isLoad(header) && !isTime(value) && t.width == 2)
	})
	loads := slices.DeleteFunc(slices.Clone(numbers), func(i int) bool { return !isLoad(cell(t.header, i)) })
	t.value = -1
	switch {
	case strings.EqualFold(name, "none"):
	case name != "":
		t.value, err = t.named(name)
	case t.header == nil && len(numbers) > 1:
		err = errors.New("several columns hold numbers; add a header row, or set column: none in the replay block if each row is a call")
	case len(loads) == 1:
		t.value = loads[0]
	case len(numbers) == 1:
		t.value = numbers[0]
	case len(numbers) > 1:
		err = fmt.Errorf("the rate could be %s; name one with column: in the replay block, or set column: none if each row is a call", names)
	}
	return err
}

func isLoad(header string) bool {
	_, known := period(header)
	return known && header != ""
}

// period returns what a column with this header counts per.
func period(header string) (time.Duration, bool) {
	for _, h := range rateHeaders {
		if h.pattern.MatchString(header) {
			return h.per, true
		}
	}
	if header == "" {
		return time.Second, true
	}
	return 0, countHeader.MatchString(header)
}
