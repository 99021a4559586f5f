package client

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestNamedStrategiesArePlainYAML(t *testing.T) {
	for _, name := range Names() {
		s, err := Strategy{Name: name}.Resolve(*Default[Shared]())
		if err != nil {
			t.Fatal(err)
		}
		if again := mustParse(t, string(s.YAML())); !reflect.DeepEqual(s, again) || s.Describe() == "" {
			t.Errorf("%s does not survive as\n%s", name, s.YAML())
		}
	}
}

func TestParseErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "no layers",
		"backof":                         `did you mean "backoff"`,
		"- timeout: 1s\n- retri: {}":     "x.yaml:2",
		"- retry: {on: [timout]}":        `did you mean "timeout"`,
		"- {retry: {}, timeout: 1s}":     "own dash",
		"layers: [retry: {base: 10s}]":   "raise cap",
		"layers: [retry: {attempts: 0}]": "at least 1",
		"[hedge: {attempts: 40}, hedge: {attempts: 40}]": "more than the limit of 1000",
	} {
		if _, err := Parse("x.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sevenLayers)
	f.Add("\ufeffname: a\r\nlayers:\r\n  - dedupe\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := Parse("x.yaml", []byte(text)); err == nil {
			if _, err := NewEngine(s, 1, new(quiet)); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestReadHeaders(t *testing.T) {
	const s, left, reset = time.Second, "X-RateLimit-Remaining", "X-RateLimit-Reset"
	for _, c := range []struct {
		headers     []string
		hint, reset time.Duration
	}{
		{[]string{"Retry-After", "0.5"}, 500 * ms, 0},
		{[]string{"Retry-After", "9999999999"}, Never, 0},
		{[]string{"Retry-After-Ms", "250"}, 250 * ms, 0},
		{[]string{"Retry-After", "Saturday, 02-Jan-27 09:05:04 GMT"}, 4 * s, 0},
		{[]string{"Retry-After", "Sat Jan  2 09:05:04 2027"}, 4 * s, 0},
		{[]string{"Retry-After", "Sat, 02 Jan 2027 08:00:04 GMT", "Date", "Sat, 02 Jan 2027 08:00:00 GMT"}, 4 * s, 0},
		{[]string{left, "37", reset, "12"}, 0, 12 * s},
		{[]string{left, "37", reset, "1798880712"}, 0, 12 * s},
		{[]string{left, "37", reset, "1798880712000"}, 0, 12 * s},
		{[]string{left, "37", reset, "1700000000"}, 0, 0},
		{[]string{left + "-Requests", "37", reset + "-Requests", "6m0s"}, 0, 360 * s},
		{[]string{"RateLimit-Remaining", "37", "RateLimit-Reset", "12"}, 0, 12 * s},
		{[]string{"RateLimit", "limit=200, remaining=37, reset=12"}, 0, 12 * s},
		{[]string{"RateLimit", `"day;r=1";r=900;t=99, "api";a=37;w=12`}, 0, 12 * s},
	} {
		if r := headed(429, c.headers...); r.RetryAfter != c.hint || r.Reset != c.reset || (r.Remaining == 37) != (c.hint == 0) {
			t.Errorf("%q: got %#v", c.headers, r.Reply)
		}
	}
}

func TestOfSeveralHeaderValuesTheTightestCounts(t *testing.T) {
	const s, after, left, reset = time.Second, "Retry-After", "X-RateLimit-Remaining", "X-RateLimit-Reset"
	const date = "Sat, 02 Jan 2027 09:05:09 GMT"
	quota := Reply{HasQuota: true, Remaining: 2, Reset: 9 * s}
	for _, c := range []struct {
		one, other []string
		want       Reply
	}{
		{[]string{"RateLimit", `"day";r=900;t=99`}, []string{"RateLimit", `"api";r=2;t=9`}, quota},
		{[]string{"RateLimit", `a;a=2;w=1`}, []string{"RateLimit", `r;a=2;w=9`}, quota},
		{[]string{"RateLimit", "limit=9, remaining=5, reset=60"}, []string{"RateLimit", "limit=3, remaining=2, reset=9"}, quota},
		{[]string{"RateLimit", "limit=9, remaining=5"}, []string{"RateLimit", "limit=3, reset=9, remaining=2"}, quota},
		{[]string{left, "50", reset, "60"}, []string{left, "2", reset, "9"}, quota},
		{[]string{left, "50", reset, "60"}, []string{left, "2", reset, date}, quota},
		{[]string{left, "many", reset, "60"}, []string{left, "2", reset, "9"}, quota},
		{[]string{left, "50", reset, "9"}, []string{left, "2"}, quota},
		{[]string{left, "50, 2, 7", reset, "60, 9, 1"}, nil, quota},
		{[]string{left, "50", reset, "60"}, []string{"RateLimit", "api;r=2;t=9"}, quota},
		{[]string{left, "50", reset, "60"}, []string{left + "-Requests", "2", reset + "-Requests", "9s"}, quota},
		{[]string{after, "1"}, []string{after, "9"}, Reply{RetryAfter: 9 * s, Hint: HintSeconds}},
		{[]string{after, "1, 9"}, nil, Reply{RetryAfter: 9 * s, Hint: HintSeconds}},
		{[]string{after, "soon"}, []string{after, "0"}, Reply{Hint: HintSeconds}},
		{[]string{after, "1"}, []string{after, date}, Reply{RetryAfter: 9 * s, Hint: HintDate}},
		{[]string{after, "Saturday, 02-Jan-27 09:05:04 GMT"}, []string{after, date}, Reply{RetryAfter: 9 * s, Hint: HintDate}},
		{[]string{after + "-Ms", "5"}, []string{after + "-Ms", "90"}, Reply{RetryAfter: 90 * ms, Hint: HintMillis}},
		{[]string{after, date, "Date", "Sat, 02 Jan 2027 09:05:07 GMT"}, []string{"Date", "Sat, 02 Jan 2027 09:05:07 GMT"}, Reply{RetryAfter: 2 * s, Hint: HintDate}},
		{[]string{"X-Should-Retry", "true"}, []string{"X-Should-Retry", "false"}, Reply{advice: adviseNoRetry}},
	} {
		c.want.Status = 429
		for _, headers := range [][]string{slices.Concat(c.one, c.other), slices.Concat(c.other, c.one)} {
			if got := headed(429, headers...).Reply; !reflect.DeepEqual(got, c.want) {
				t.Errorf("%q: got %#v", headers, got)
			}
		}
	}
}

func FuzzReadHeaders(f *testing.F) {
	f.Add("-5", `"a\";r=1`)
	f.Add("1e400", "a;r=1;t=99999999999999999999")
	f.Fuzz(func(t *testing.T, a, b string) {
		r := headed(429, "Retry-After", a, "X-RateLimit-Reset", a, "X-RateLimit-Remaining", b, "RateLimit", b)
		if r.RetryAfter < 0 || r.Reset < 0 || r.Remaining < 0 {
			t.Fatalf("%#v", r.Reply)
		}
	})
}
