package attemptid

import (
	"math"
	"testing"
)

func TestParse(t *testing.T) {
	want := ID{Call: 7, Luck: math.MaxUint64, Number: 2}
	if got, ok := Parse(want.String()); !ok || got != want {
		t.Errorf("%s was read as %v, %v", want, got, ok)
	}
	for _, bad := range []string{"", "1-2", "1-2-3-4", "1--3", "a-2-3", "1-2-4294967296"} {
		if got, ok := Parse(bad); ok {
			t.Errorf("%q was read as %v", bad, got)
		}
	}
}
