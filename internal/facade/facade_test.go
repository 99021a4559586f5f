package facade_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/herdlab/herdlab/internal/facade"
	"github.com/herdlab/herdlab/internal/settings"
)

func TestMistakes(t *testing.T) {
	for yaml, want := range map[string]string{
		`routes: [GET /users]`:                               "must start with /",
		`routes: ["/users/{id"]`:                             "unbalanced braces",
		`routes: ["/{id:(a|b)}"]`:                            "(?:",
		`routes: ["/users?page=1"]`:                          "no query",
		`routes: [{path: /, body: "{{path.id}}"}]`:           "the path has no {id}",
		`routes: [{path: /, status: 204, body: hunter2}]`:    "a 204 has no body",
		`routes: [{path: /, headers: {a: "hunter2\nb: c"}}]`: "not a valid header",
		`routes: [{path: /, headers: {a: "hunter2\x7f"}}]`:   "not a valid header",
		`routes: [{path: /, headers: {"a b": hunter2}}]`:     "not a valid header",
		`routes: [{path: /, headers: {a_b.c: "é\tz"}}]`:      "<nil>",
		`errors: [{body: hunter2}]`:                          "needs a status",
		`key_header: "X-Key: hunter2"`:                       "name alone",
		`tls: {cert: a.pem}`:                                 "both cert and key",
	} {
		if got := fmt.Sprint(settings.Value(yaml, new(facade.Config))); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: %s", yaml, got)
		}
	}
}

func TestClientsTextStaysText(t *testing.T) {
	for contentType, want := range map[string]string{"": `"\u003c\""`, "text/html": `"&lt;&#34;"`, "text/plain": `"<""`} {
		res, _ := (&facade.Reply{Body: `"{{ query.q }}"`, Headers: map[string]string{"content-type": contentType}}).Response()
		w := httptest.NewRecorder()
		if res.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/?q=%3C%22", nil)); w.Body.String() != want {
			t.Errorf("%q: %s", contentType, w.Body)
		}
	}
}

func FuzzRoute(f *testing.F) {
	f.Add("/users/{id:[0-9]+}", `{"id": {{path.id}}}`)
	f.Add("/{a}{a}", "{{query.}} {{{{query.x}}")
	f.Fuzz(func(t *testing.T, path, body string) {
		route := facade.Route{Path: facade.Path(path), Reply: facade.Reply{Body: body}}
		if route.Validate() != nil {
			return
		}
		res, _ := route.Response()
		w := httptest.NewRecorder()
		if res.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil)); !strings.Contains(body, "{{") && w.Body.String() != body {
			t.Errorf("%q was sent as %q", body, w.Body)
		}
	})
}
