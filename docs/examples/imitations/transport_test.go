package imitations

import (
	"net/http"
	"testing"

	"github.com/herdlab/herdlab/client/transport"
)

// The libraries are compared with an engine. This shows that client/transport tells the
// engine the same of each request and response.
func TestTransportMakesTheEnginesAttempts(t *testing.T) {
	sessions := randomSessions(8, everyMethod)
	for _, name := range []string{"aws-sdk", "go-retryablehttp", "urllib3", "openai", "stripe"} {
		t.Run(name, func(t *testing.T) {
			s := imitation(t, name)
			compare(t, s, sessions, record(t, sessions, func(t *testing.T, w *wire) func(history) {
				ours, err := transport.New(s, transport.Options{Base: &http.Transport{DialContext: w.dial}})
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { ours.Close() })
				return func(h history) { send(t, ours.Client(), h) }
			}))
		})
	}
}
