package settings

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Error is a fault in a user's settings, with its place.
type Error struct {
	Place   string // "file:line" or the flag; empty for a value built in Go
	Path    string // such as provider.limits.0.rate
	Message string
}

func (e *Error) Error() string {
	text := e.Message
	for _, prefix := range []string{e.Path, e.Place} {
		if prefix != "" {
			text = prefix + ": " + text
		}
	}
	return text
}

// Errorf returns an error for a Validate method that points at one of the
// struct's keys, or at a path below it.
func Errorf(key, format string, args ...any) error {
	return &Error{Path: key, Message: fmt.Sprintf(format, args...)}
}

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

// fold drops the differences that users do not mean: case, - and _.
func fold(word string) string { return strings.ToLower(separators.Replace(word)) }

// Match returns the option that word spells, forgiving case, - and _.
func Match(word string, options []string) (string, bool) {
	word = fold(word)
	for _, option := range options {
		if fold(option) == word {
			return option, true
		}
	}
	return "", false
}

// Suggest names the option nearest to a misspelt word, and lists them all
// when none is close.
func Suggest(word string, options []string) string {
	word = fold(word[:min(len(word), 64)])
	best, least := "", max(2, len(word)/3)+1
	for _, option := range options {
		folded := fold(option)
		distance := levenshtein.ComputeDistance(word, folded)
		if len(word) >= 3 && (strings.Contains(folded, word) || len(folded) >= 4 && strings.Contains(word, folded)) {
			distance = min(distance, 2)
		}
		if distance < least && distance < len(folded) {
			best, least = option, distance
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "choose from " + strings.Join(options, ", ")
}

// quote shows a user's text in a message: escaped, and cut if it is long.
func quote(text string) string {
	if len(text) > 60 {
		text = strings.ToValidUTF8(text[:60], "") + "…"
	}
	return fmt.Sprintf("%q", text)
}
