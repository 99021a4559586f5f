// Package requests holds what herdlab sends to a real service: requests from flags
// and target files, their placeholders, and the hosts that they may reach.
package requests

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	vegeta "github.com/tsenart/vegeta/v12/lib"
	"golang.org/x/net/http/httpguts"

	"github.com/herdlab/herdlab/internal/settings"
)

// Request is what a call sends. In its URL, its headers and its body, {id},
// {uuid} and {email} stand for values that belong to the call.
type Request = vegeta.Target

// PortPlaceholder stands in a URL for the port of an app that herdlab starts. The
// caller replaces it before it makes a Set.
const PortPlaceholder = "{port}"

var (
	placeholders = []string{"{id}", "{uuid}", "{email}"}
	braced       = regexp.MustCompile(`\{\{\s*\w+\s*\}\}|\{\w+\}`)
	doubled      = regexp.MustCompile(`(?i)\{\{\s*(id|uuid|email)\s*\}\}`)
)

// AddHeader adds a line such as "Accept: text/html" to h. Its errors quote no value.
func AddHeader(h http.Header, line string) error {
	name, value, ok := strings.Cut(line, ":")
	if !ok {
		return errors.New(`expected a header, such as "Accept: text/html"`)
	}
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	if err := checkHeader(name, value); err != nil {
		return err
	}
	h.Add(name, value)
	return nil
}

func checkHeader(name, value string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return errors.New("a header's name may hold only letters, digits and dashes")
	case !httpguts.ValidHeaderFieldValue(value):
		return fmt.Errorf("the value of %s holds a control character", name)
	}
	return checkBraces(value)
}

// checkRequest finds the faults that do not depend on where a request goes.
func checkRequest(r *Request) error {
	if !httpguts.ValidHeaderFieldName(r.Method) {
		return errors.New("expected a method, such as GET or POST")
	}
	if strings.ContainsAny(r.URL, " \t") {
		return errors.New("the URL holds a space; write it as %20")
	}
	for _, word := range braced.FindAllString(r.URL, -1) {
		if !slices.Contains(placeholders, word) && word != PortPlaceholder {
			return fmt.Errorf("the URL has the unknown placeholder %.30s; %s", word, settings.Suggest(word, placeholders))
		}
	}
	for name, values := range r.Header {
		for _, value := range values {
			if err := checkHeader(name, value); err != nil {
				return err
			}
		}
	}
	return checkBraces(string(r.Body))
}

// checkBraces refuses the placeholders of other tools, which would leave a pair behind.
func checkBraces(text string) error {
	if !strings.Contains(text, "{{") {
		return nil
	}
	if word := doubled.FindStringSubmatch(text); word != nil {
		return fmt.Errorf("write %s as {%s}", word[0], strings.ToLower(word[1]))
	}
	return nil
}
