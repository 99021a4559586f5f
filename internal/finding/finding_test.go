package finding

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

// A kind that is missing from Kinds would be detected and never reported.
func TestEveryKindHasItsWordsAndARowInTheManual(t *testing.T) {
	var kinds []string
	for _, k := range Kinds {
		kinds = append(kinds, string(k.Name))
		if k.Title == "" || k.Describe == nil || UsualFix(k.Name) == "" {
			t.Errorf("%s lacks a title, a sentence or a fix", k.Name)
		}
	}
	slices.Sort(kinds)
	for path, pattern := range map[string]string{
		"../../results/evidence.go": `FindingKind = "([a-z-]+)"`,
		"../../docs/findings.md":    "(?m)^\\| `([a-z][a-z-]*)` \\|",
	} {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var listed []string
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
			listed = append(listed, string(match[1]))
		}
		slices.Sort(listed)
		if !slices.Equal(listed, kinds) {
			t.Errorf("%s lists %v, and Kinds %v", path, listed, kinds)
		}
	}
}
