package transport_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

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

	retry := client.Default[client.Retry]()
	retry.Attempts, retry.Base = 3, 10*time.Millisecond
	strategy := client.Strategy{Layers: []client.LayerConfig{{Retry: retry}, {Timeout: &client.Timeout{After: 30 * time.Second}}}}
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
