package shard

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// maxAhead catches a start in milliseconds, or with a mistyped year.
const maxAhead = 30 * 24 * time.Hour

// ParseStart reads a time zero: RFC 3339, or seconds since 1970 as date +%s gives.
// It takes no relative time, which each process would read differently.
func ParseStart(text string, now time.Time) (time.Time, error) {
	text = strings.ToUpper(strings.TrimSpace(text))
	start, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "T", 1))
	if seconds, numberErr := strconv.ParseUint(strings.TrimPrefix(text, "@"), 10, 48); numberErr == nil && seconds >= 1e9 {
		start, err = time.Unix(int64(seconds), 0), nil
	}
	switch {
	case err != nil:
		return start, fmt.Errorf("expected a time with its zone, such as %s, or seconds since 1970, such as $(($(date +%%s) + 30))",
			now.Add(time.Minute).UTC().Format(time.RFC3339))
	case start.Sub(now) > maxAhead || start.Unix() < 1e9:
		return start, errors.New("it must be within the next 30 days")
	}
	return start.UTC(), nil
}

// Late returns why a process that is only now ready has missed its time zero, or
// nil if it has not.
func Late(start time.Time) error {
	late := time.Since(start)
	if late <= 0 {
		return nil
	}
	return fmt.Errorf("it was ready %v after --start-at, having started late or been restarted", late.Round(time.Millisecond))
}
