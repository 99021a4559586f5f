package transport_test

import (
	"context"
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

// Under a base that adds credentials, Caller says which calls may share an answer.
func ExampleOptions_caller() {
	type userKey struct{}
	user := func(req *http.Request) string { return req.Context().Value(userKey{}).(string) }
	provider := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		fmt.Println("the provider is asked by", r.Header.Get("Authorization"))
	}))
	defer provider.Close()
	addsToken := roundTripFunc(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", user(req))
		return provider.Client().Transport.RoundTrip(req)
	})

	cached := client.Strategy{Layers: []client.LayerConfig{{Cache: client.Default[client.Cache]()}}}
	policy, err := transport.New(cached, transport.Options{Base: addsToken, Caller: user})
	if err != nil {
		log.Fatal(err)
	}
	defer policy.Close()

	for _, name := range []string{"ann", "bob", "ann"} {
		req, _ := http.NewRequestWithContext(context.WithValue(context.Background(), userKey{}, name), http.MethodGet, provider.URL, nil)
		resp, err := policy.Client().Do(req)
		if err != nil {
			log.Fatal(err)
		}
		resp.Body.Close()
	}
	// Output:
	// the provider is asked by ann
	// the provider is asked by bob
}
