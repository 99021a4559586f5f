package proxy

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/herdlab/herdlab/internal/guard"
)

func TestARequestCannotLeaveTheUpstreamsPath(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.URL.Path)
	}))
	defer upstream.Close()
	target, err := guard.Rules{}.Target(upstream.URL + "/base")
	if err != nil {
		t.Fatal(err)
	}
	p := New(target, Options{Answered: func(context.Context, int, http.Header) {}})
	defer p.Close()
	for path, want := range map[string]int{"/a..b/..c": 200, "/../admin": 400, "/a/%2e%2e/%2e%2e": 400, "/..;/admin": 400} {
		w := httptest.NewRecorder()
		p.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		if w.Code != want || want == 200 && w.Body.String() != "/base"+path {
			t.Errorf("%s: got %d %s, want %d", path, w.Code, w.Body, want)
		}
	}
}
