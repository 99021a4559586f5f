// Package axis reads the values that a sweep gives to a setting: a list, or a range
// of numbers, shares, rates or durations.
package axis

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/herdlab/herdlab/internal/guard"
)

// MaxValues is the most values that one axis may have.
const MaxValues = 1000

var (
	rangeForm = regexp.MustCompile(`^([-+.\d][^:,]*?)\s*\.\.\s*([^:,]*?)\s*(?::\s*(.*))?$`)
	// thousandsGroup matches what is left of "1,000" once it is split at the comma.
	thousandsGroup = regexp.MustCompile(`^0\d\d`)

	errTooManyValues = fmt.Errorf("it has more than the limit of %d values", MaxValues)
)

// Parse reads a setting with its values, in one of these forms:
//
//	client.attempts=1,2,4,8
//	traffic.0.rate=50/s..300/s        in round steps, or in as many values as points says
//	traffic.0.rate=50/s..300/s:10/s   in steps of 10/s
//	client.base=50ms..3.2s:x2         each twice the last
func Parse(text string, points int) (path string, values []string, err error) {
	path, list, _ := strings.Cut(text, "=")
	path = strings.TrimSpace(path)
	if guard.IsSecretSetting(text) {
		return "", nil, fmt.Errorf("%.100q can hold a credential, and a sweep shows and saves its values; vary the tier's size instead", path)
	}
	if form := rangeForm.FindStringSubmatch(strings.TrimSpace(list)); form != nil {
		values, err = expandRange(form[1], form[2], form[3], points)
	} else {
		values = splitList(list)
	}
	if err == nil {
		err = Check(path, values)
	}
	if err != nil {
		return "", nil, fmt.Errorf("%.100q: %w", text, err)
	}
	return path, values, nil
}

// Check returns an error unless there is a path and from 2 to MaxValues distinct values.
func Check(path string, values []string) error {
	switch {
	case path == "" || len(values) < 2:
		return errors.New("write a setting and two or more values, such as traffic.0.rate=50/s..300/s or client.attempts=1,2,4")
	case len(values) > MaxValues:
		return errTooManyValues
	}
	for i, value := range values {
		switch {
		case value == "":
			return fmt.Errorf("value %d is empty", i+1)
		case thousandsGroup.MatchString(value):
			return errors.New("a comma separates values: write thousands with no separator")
		case slices.Contains(values[:i], value):
			return fmt.Errorf("it has %q twice", value)
		}
	}
	return nil
}

// splitList splits at the commas that are outside braces and brackets.
func splitList(text string) []string {
	var values []string
	depth, start := 0, 0
	for i, r := range text {
		switch {
		case r == '{' || r == '[':
			depth++
		case r == '}' || r == ']':
			depth--
		case r == ',' && depth <= 0:
			values = append(values, strings.TrimSpace(text[start:i]))
			start = i + 1
		}
	}
	return append(values, strings.TrimSpace(text[start:]))
}
