package gateway

import (
	"net/http"
	"strings"
	"testing"

	"github.com/herdlab/herdlab/cmd/internal/requests"
	"github.com/herdlab/herdlab/scenarios"
)

func get(url string) []requests.Request {
	return []requests.Request{{Method: http.MethodGet, URL: url}}
}

func parse(scenario string) *scenarios.Scenario {
	return must(scenarios.Parse("test.yaml", []byte(scenario)))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func says(t *testing.T, text string, lines ...string) {
	t.Helper()
	if !strings.Contains(strings.Join(lines, "\n"), text) {
		t.Errorf("want %q in %q", text, lines)
	}
}

func fails(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("err = %v, want %q and no secret", err, text)
	}
}
