package trafficcsv

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/herdlab/herdlab/internal/settings"
)

var (
	numberForm = regexp.MustCompile(`^[-+]?\.?\d[\d.,' \x{a0}\x{202f}]*([eE][-+]?\d+)?$`)
	// With a point, or a comma, as the decimal mark.
	pointForm = regexp.MustCompile(`^\+?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][-+]?\d+)?$`)
	commaForm = regexp.MustCompile(`^\+?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$`)
	grouping  = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "'", "")
	millis    = regexp.MustCompile(`(?i)(^|[^a-z])(ms|millis)`)
	minutes   = regexp.MustCompile(`(?i)(^|[^a-z])min`)
)

// readNumbers reads a column with the one decimal mark that fits all of it.
func readNumbers(rows []row, column func(row) string, separator rune) ([]float64, error) {
	withPoint, pointErr := readAs(rows, column, pointForm, strings.NewReplacer(",", ""))
	if pointErr == nil && separator == ',' && !slices.ContainsFunc(rows, func(r row) bool { return strings.Contains(column(r), ",") }) {
		return withPoint, nil
	}
	withComma, commaErr := readAs(rows, column, commaForm, strings.NewReplacer(".", "", ",", "."))
	switch {
	case pointErr != nil && commaErr != nil:
		return nil, further(pointErr, commaErr)
	case pointErr != nil:
		return withComma, nil //nolint:nilerr // only the other reading failed
	}
	for i := range withComma {
		if withComma[i] != withPoint[i] {
			return nil, errorAt(rows[i].line, "%q could be %v or %v; save the file with no thousands separators, and other than three decimals",
				column(rows[i]), withPoint[i], withComma[i])
		}
	}
	return withPoint, nil
}

// further returns the error of the reading that got further.
func further(a, b *lineError) *lineError {
	if a == nil || b.line > a.line {
		return b
	}
	return a
}

func readAs(rows []row, column func(row) string, form *regexp.Regexp, plain *strings.Replacer) ([]float64, *lineError) {
	values := make([]float64, len(rows))
	for i, r := range rows {
		text := grouping.Replace(column(r))
		var err error
		if values[i], err = strconv.ParseFloat(plain.Replace(text), 64); err != nil || !form.MatchString(text) {
			return nil, &lineError{r.line, "expected a number of 0 or more, not " + strconv.Quote(column(r)) + "; correct the row or remove it"}
		}
	}
	return values, nil
}

// layouts are the ways to write a time of day that are read, with or without
// fractions of a second.
var layouts = func() (all []string) {
	for _, date := range []string{"2006-1-2T", "2006-1-2 ", "2006/1/2 ", "1/2/2006 ", "2/1/2006 ", "1/2/06 ", "2/1/06 ", "2.1.2006 ", "2-1-2006 ", "2-Jan-2006 ", "2 Jan 2006 ", "Jan 2, 2006 ", "Jan 2, 2006 @ ", "2/Jan/2006:", ""} {
		for _, clock := range []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM"} {
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT"} {
				all = append(all, date+clock+zone)
			}
		}
	}
	return all
}()

func layoutsOf(text string) []string {
	if !strings.Contains(text, ":") {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(layouts), func(layout string) bool {
		_, err := time.Parse(layout, text)
		return err != nil
	})
}

func isTime(text string) bool {
	_, err := settings.ParseDuration(text)
	return err == nil || numberForm.MatchString(text) || len(layoutsOf(text)) > 0
}

// readTimes returns each row's time from the earliest.
func readTimes(rows []row, header string, separator rune) ([]time.Duration, error) {
	first := rows[0].time
	if candidates := layoutsOf(first); len(candidates) > 0 {
		return readDates(rows, candidates)
	}
	_, hasUnit := settings.ParseDuration(rows[len(rows)-1].time)
	if numberForm.MatchString(first) && (hasUnit != nil || numberForm.MatchString(rows[len(rows)-1].time)) {
		return readNumericTimes(rows, header, separator)
	}
	times := make([]time.Duration, len(rows))
	for i, r := range rows {
		var err error
		if times[i], err = settings.ParseDuration(r.time); err != nil {
			return nil, errorAt(r.line, "%v", err)
		}
	}
	return fromEarliest(rows, times)
}

func readNumericTimes(rows []row, header string, separator rune) ([]time.Duration, error) {
	numbers, err := readNumbers(rows, func(r row) string { return r.time }, separator)
	if err != nil {
		return nil, err
	}
	least, unit := slices.Min(numbers), time.Second
	switch {
	case strings.ContainsAny(rows[0].time, "eE") && least > 1e8 && len(rows[0].time) < len("1.798761600E+09"):
		return nil, errorAt(rows[0].line, "a spreadsheet has rounded the time %q; format the column as a number and save it again", rows[0].time)
	case least > 1e17: // Unix times since 1973, in each unit
		unit = time.Nanosecond
	case least > 1e14:
		unit = time.Microsecond
	case least > 1e11, millis.MatchString(header):
		unit = time.Millisecond
	case minutes.MatchString(header):
		unit = time.Minute
	case least > 40000 && slices.Max(numbers) < 60000 && slices.Max(numbers)-least < 32 && len(rows[len(rows)/2].time) > len("46000.123"):
		return nil, errorAt(rows[0].line, "%q could be seconds or a spreadsheet's count of days; format the column as a date and time, or as seconds from 0", rows[0].time)
	}
	// A float64 holds a Unix time to about a quarter of a microsecond.
	times := make([]time.Duration, len(rows))
	for i, x := range numbers {
		times[i] = time.Duration(math.Min((x-least)*float64(unit), 1<<62)).Round(time.Microsecond)
	}
	return fromEarliest(rows, times)
}

// readDates reads the times in each layout that fits them all, and requires
// those readings to agree: 1/2 and 2/2 are a day apart, or a month.
func readDates(rows []row, candidates []string) ([]time.Duration, error) {
	var (
		times   []time.Duration
		failure *lineError
	)
	for _, layout := range candidates {
		reading, err := readLayout(rows, layout)
		if err != nil {
			failure = further(failure, err)
			continue
		}
		for i := range times {
			if times[i] != reading[i] {
				return nil, errorAt(rows[i].line, "%q could have the day or the month first; write dates as 2027-01-02", rows[i].time)
			}
		}
		times = reading
	}
	if times == nil {
		return nil, failure
	}
	if !strings.Contains(candidates[0], "06") && slices.Max(times)-slices.Min(times) > 23*time.Hour && !slices.IsSorted(times) {
		return nil, errorAt(rows[0].line, "these times of day seem to pass midnight; export them with their dates")
	}
	return fromEarliest(rows, times)
}

func readLayout(rows []row, layout string) ([]time.Duration, *lineError) {
	times := make([]time.Duration, len(rows))
	var first time.Time
	for i, r := range rows {
		t, err := time.Parse(layout, r.time)
		if err != nil {
			return nil, &lineError{r.line, "expected a time like the first, " + strconv.Quote(rows[0].time) + ", not " + strconv.Quote(r.time) + "; correct the row or remove it"}
		}
		first = cmp.Or(first, t)
		times[i] = max(t.Sub(first), -1<<61)
	}
	return times, nil
}

func fromEarliest(rows []row, times []time.Duration) ([]time.Duration, error) {
	earliest := slices.Min(times)
	for i := range times {
		if times[i] > earliest+settings.MaxDuration {
			return nil, errorAt(rows[i].line, "%q is more than the limit of 366 days after the earliest time", rows[i].time)
		}
		times[i] -= earliest
	}
	return times, nil
}
