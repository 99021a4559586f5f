//go:build unix

package main

import (
	"regexp"
	"slices"
	"testing"
)

// The sample's test gives Burst its default, and never calls SetDefaults or asks about 0 seconds.
func TestReportsWhatTheSamplesTestMisses(t *testing.T) {
	mutants, err := try("testdata/sample", regexp.MustCompile(""), 1)
	if err != nil {
		t.Fatal(err)
	}
	var survivors []string
	for _, m := range mutants {
		if !m.caught {
			survivors = append(survivors, m.String())
		}
	}
	want := []string{"sample.go:9:53: constant: 5", "sample.go:12:5: comparison: seconds < 0", "sample.go:15:7: setting: c.Burst"}
	if len(mutants) != 8 || !slices.Equal(survivors, want) {
		t.Errorf("of %d mutants, these survived: %q", len(mutants), survivors)
	}
}
