package observer

import (
	"net/http"
	"testing"
	"time"
)

func TestAnAnswerIsReadFromEveryLineOfAHeader(t *testing.T) {
	if got := AnswerOf(429, http.Header{"Retry-After": {"", "30"}}); got.RetryAfter != 30*time.Second {
		t.Errorf("got %+v, want a wait of 30s", got)
	}
}
