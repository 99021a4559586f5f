package request

import (
	"net/http"
	"testing"
)

func TestMethods(t *testing.T) {
	for method, want := range map[string]struct{ write, idempotent bool }{
		"": {false, true}, "GET": {false, true}, "HEAD": {false, true}, "OPTIONS": {false, true}, "TRACE": {false, true},
		"PUT": {true, true}, "DELETE": {true, true},
		"POST": {true, false}, "PATCH": {true, false}, "PURGE": {true, false},
	} {
		if write, idempotent := IsWrite(method), IsIdempotent(method); write != want.write || idempotent != want.idempotent {
			t.Errorf("%q: write %v and idempotent %v, want %+v", method, write, idempotent, want)
		}
	}
}

func TestIdempotencyKey(t *testing.T) {
	for _, test := range []struct {
		header http.Header
		want   string
	}{
		{http.Header{"Accept": {"a"}}, ""},
		{http.Header{"Idempotency-Key": {`"a"`}}, "a"},
		{http.Header{"X-Idempotency-Key": {"a"}}, "a"},
		{http.Header{"idempotency-key": {"a"}}, "a"},
		{http.Header{"A-Idempotence-Token": {"b"}, "Idempotency-Key": {"a"}}, "a"},
		{http.Header{"Idempotency-Key": nil}, ""},
	} {
		if got := IdempotencyKey(test.header); got != test.want {
			t.Errorf("%v: got %q, want %q", test.header, got, test.want)
		}
	}
}

func TestOnlyAKeysHeaderIsAKey(t *testing.T) {
	for name, want := range map[string]string{
		"I-Twilio-Idempotency-Token": "a", "X-Idempotency-Id": "a", "IDEMPOTENCY_KEY": "a",
		"X-Idempotent": "", "Idempotency-Policy": "", "X-Api-Key": "",
	} {
		if got := IdempotencyKey(http.Header{name: {"a"}}); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
