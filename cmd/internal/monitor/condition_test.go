package monitor

import (
	"strings"
	"testing"
)

func TestBadConditions(t *testing.T) {
	for text, want := range map[string]string{
		"success >= 99%":          "describes a healthy run",
		"recovery > 5s":           "not known second by second",
		"success < 50% for 10":    "unit",
		"success < 50% for 100ms": "at least 1s",
		"a: success < b":          "write a metric",
	} {
		if _, err := ParseCondition(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func FuzzConditions(f *testing.F) {
	f.Add("success < 50% for 5s")
	f.Add("p99 > 1s")
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := ParseCondition(text); err == nil && c.extend(0, &Counts{}) != 0 {
			t.Errorf("%q is met by no data", text)
		}
	})
}
