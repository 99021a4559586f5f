// Package attemptid writes and reads the value of the Herdlab-Attempt header.
package attemptid

import (
	"strconv"
	"strings"
)

// ID says which attempt of which call a request is, so that it has the same
// luck as in a simulation. The fields are those of fakeprovider.Request.
type ID struct {
	Call, Luck uint64
	Number     int
}

// String returns the header's value: CALL-LUCK-NUMBER, in decimal.
func (id ID) String() string {
	return strconv.FormatUint(id.Call, 10) + "-" + strconv.FormatUint(id.Luck, 10) + "-" + strconv.Itoa(id.Number)
}

// Parse reads the header's value.
func Parse(value string) (id ID, ok bool) {
	if value == "" {
		return ID{}, false
	}
	first, rest, _ := strings.Cut(value, "-")
	second, third, _ := strings.Cut(rest, "-")
	call, callErr := strconv.ParseUint(first, 10, 64)
	luck, luckErr := strconv.ParseUint(second, 10, 64)
	number, numberErr := strconv.ParseUint(third, 10, 31)
	if callErr != nil || luckErr != nil || numberErr != nil {
		return ID{}, false
	}
	return ID{Call: call, Luck: luck, Number: int(number)}, true
}
