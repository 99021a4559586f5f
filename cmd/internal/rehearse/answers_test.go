package rehearse

import (
	"net/http"
	"testing"
)

func FuzzMatches(f *testing.F) {
	for _, text := range []string{"header:A=b", "body:x", "4xx"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := ParseMatch(text); err == nil && m.matches(&http.Response{Header: http.Header{}, StatusCode: 999}, nil) {
			t.Errorf("%q matches an empty response", text)
		}
	})
}
