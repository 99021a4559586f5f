package herdtest

import (
	"bytes"
	"io"
	"net/http"
	"strings"
)

// readBody returns a request's body, which it replaces with a copy.
func readBody(req *http.Request) ([]byte, error) {
	if req.Body == nil || req.Body == http.NoBody {
		return nil, nil
	}
	defer req.Body.Close()
	content, err := io.ReadAll(req.Body)
	req.Body = io.NopCloser(bytes.NewReader(content))
	return content, err
}

// addressesIn returns the calls' addresses that a request holds in its URL or its body.
func addressesIn(req *http.Request, body []byte) []string {
	return appendAddresses(appendAddresses(appendAddresses(nil, req.URL.RawQuery), req.URL.Path), string(body))
}

// appendAddresses finds each address of the scenario's in text, however it is
// spelt or escaped, and appends the part before its @ in lower case.
func appendAddresses(found []string, text string) []string {
	rest := strings.ToLower(text)
	for {
		before, after, ok := strings.Cut(rest, "example.com")
		if !ok {
			return found
		}
		rest = after
		before = strings.TrimSuffix(strings.TrimSuffix(before, "@"), "%40")
		word := before[len(strings.TrimRightFunc(before, isLetterOrDigit)):]
		// A scenario's addresses start with u. This skips the 20 of a %20 before one.
		if i := strings.IndexByte(word, 'u'); i >= 0 {
			found = append(found, word[i:])
		}
	}
}

func isLetterOrDigit(r rune) bool { return '0' <= r && r <= '9' || 'a' <= r && r <= 'z' }
