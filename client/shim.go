package client

import (
	"fmt"
	"strings"
)

var errorf = fmt.Errorf

func errorAt(key, format string, args ...any) error { return fmt.Errorf(key+": "+format, args...) }

func suggest(_ string, options []string) string { return "use " + strings.Join(options, ", ") }

func check(v any) error {
	if s, ok := v.(*Strategy); ok {
		return s.Validate()
	}
	return nil
}
