package trafficcsv

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const digits = `[-+]?\.?\d(?:[\d.,' \x{a0}\x{202f}]*\d)?\.?(?:[eE][-+]?\d+)?`

var (
	numberForm = regexp.MustCompile(`^` + digits + `$`)
	// amountForm is a number as a dashboard shows it, such as "1.20 K req/s". Its
	// groups are the number, a multiplier and a unit.
	amountForm = regexp.MustCompile(`^(` + digits + `)[ \x{a0}]*(?:(k|K|Mil|M|Bil|G)(?:[ \x{a0}]+|$|\B|\b))?([\pL%/][\pL/ ]{0,24})?$`)
	// milli is a unit in thousandths, as Grafana writes a rate under 1.
	milli = regexp.MustCompile(`^m ?((req|ops|c/).*)$`)
	// figureStart is how a number begins, whatever follows it.
	figureStart = regexp.MustCompile(`^[~≈<>]? ?\d`)
	// With a point, or a comma, as the decimal mark.
	pointForm = regexp.MustCompile(`^\+?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][-+]?\d+)?$`)
	commaForm = regexp.MustCompile(`^\+?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$`)
	grouping  = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "'", "")

	multipliers = map[string]float64{"": 1, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "G": 1e9, "Bil": 1e9}
)

// isMissing reports whether a cell is how some tool writes that it has no value.
func isMissing(text string) bool {
	return slices.Contains([]string{"", "-", "–", "null", "nan", "n/a", "#n/a", "no data", "undefined", "(empty)"}, strings.ToLower(text))
}

// readAmounts returns the value of each row, and the unit that the cells have, if any.
// A missing value is 0.
func readAmounts(rows []row, marks decimalMarks) (values []float64, unit string, err error) {
	bare, scales := slices.Clone(rows), make([]float64, len(rows))
	for i, r := range rows {
		scales[i] = 1
		part := amountForm.FindStringSubmatch(r.value)
		if part != nil && milli.MatchString(part[3]) {
			part[2], part[3] = "m", milli.FindStringSubmatch(part[3])[1]
		}
		switch {
		case isMissing(r.value):
			bare[i].value = "0"
		case part == nil: // marks.read names the row
		case unit != "" && part[3] != "" && part[3] != unit:
			return nil, "", errorAt(r.line, "%q is not in %s, as the rows before it are; export the values unformatted", r.value, unit)
		default:
			bare[i].value, scales[i] = part[1], multipliers[part[2]]
			unit = max(unit, part[3])
		}
	}
	values, err = marks.read(bare, func(r row) string { return r.value })
	for i := range values {
		values[i] *= scales[i]
	}
	return values, unit, err
}

// decimalMarks is what is known of a file's decimal mark.
type decimalMarks struct {
	separator rune
	chosen    string // as in Options
}

// read reads a column with the one decimal mark that fits all of it.
func (m decimalMarks) read(rows []row, column func(row) string) ([]float64, error) {
	withPoint, pointErr := readAs(rows, column, pointForm, strings.NewReplacer(",", ""))
	hasComma := slices.ContainsFunc(rows, func(r row) bool { return strings.Contains(column(r), ",") })
	if pointErr == nil && (m.chosen == "point" || m.chosen != "comma" && m.separator == ',' && !hasComma) {
		return withPoint, nil
	}
	withComma, commaErr := readAs(rows, column, commaForm, strings.NewReplacer(".", "", ",", "."))
	switch {
	case pointErr != nil && commaErr != nil:
		return nil, further(pointErr, commaErr)
	case commaErr == nil && (pointErr != nil || m.chosen == "comma"):
		return withComma, nil //nolint:nilerr // only the other reading failed
	}
	for i := range withComma {
		if withComma[i] != withPoint[i] {
			return nil, errorAt(rows[i].line, "%q could be %v or %v; in the replay block set decimal: point for the first, or decimal: comma",
				column(rows[i]), withPoint[i], withComma[i])
		}
	}
	return withPoint, nil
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
