package requests

import (
	"fmt"
	"hash/maphash"
	"regexp"
	"strings"
)

// MaxKinds is the most kinds that a Set's requests are divided into.
const MaxKinds = 20

// identifier matches a path segment or a query value that is a number, a UUID or long hex.
var identifier = regexp.MustCompile(`(?i)([/=])(?:\d+|[0-9a-f-]{16,})\b`)

// divide sets Kinds and each request's Kind, by the finest rule that gives no more than
// MaxKinds. Identifiers in a URL never tell kinds apart.
func (s *Set) divide() {
	seed := maphash.MakeSeed()
	urls := make([]string, len(s.all))
	for i, t := range s.all {
		urls[i] = identifier.ReplaceAllString(t.request.URL, "$1")
	}
	whole := func(i int) string { return fmt.Sprint(urls[i], " ", maphash.Bytes(seed, s.all[i].request.Body)) }
	pathUpTo := func(segments int) func(int) string {
		return func(i int) string {
			path, _, _ := strings.Cut(urls[i], "?")
			parts := strings.Split(path, "/") // the first three are the scheme and the host
			return strings.Join(parts[:min(len(parts), 3+segments)], "/")
		}
	}
	for _, key := range []func(int) string{whole, pathUpTo(100), pathUpTo(3), pathUpTo(2), pathUpTo(1), pathUpTo(0)} {
		if s.divideBy(func(i int) string { return s.all[i].request.Method + " " + key(i) }) {
			return
		}
	}
	s.divideBy(func(i int) string { return fmt.Sprint(s.all[i].Write) })
}

// divideBy reports false if key gives too many kinds.
func (s *Set) divideBy(key func(index int) string) bool {
	s.Kinds = nil
	kinds := map[string]int{}
	for i, t := range s.all {
		name := key(i)
		if _, known := kinds[name]; !known {
			kinds[name] = len(s.Kinds)
			s.Kinds = append(s.Kinds, t)
		}
		if len(s.Kinds) > MaxKinds {
			return false
		}
		t.Kind = kinds[name]
	}
	return true
}
