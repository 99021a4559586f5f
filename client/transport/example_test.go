package transport_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/client/transport"
)

func Example() {
	var requests atomic.Int32
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) < 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer provider.Close()

	strategy, err := client.Parse("policy.yaml", []byte(`
name: mine
layers:
  - retry: {attempts: 3, base: 10ms}
  - timeout: 30s
`))
	if err != nil {
		log.Fatal(err)
	}
	policy, err := transport.New(strategy, transport.Options{
		OnAttempt: func(a transport.Attempt) { fmt.Println("attempt", a.Number, "got", a.Reply) },
	})
	if err != nil {
		log.Fatal(err)
	}
	defer policy.Close()

	resp, err := policy.Client().Get(provider.URL)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
	// Output:
	// attempt 1 got 503
	// attempt 2 got 503
	// attempt 3 got 200
	// 200 OK
}
