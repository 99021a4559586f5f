package differential

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/herdlab/herdlab/client"
	"github.com/herdlab/herdlab/client/transport"
)

// withTokens returns a client whose base gets its tokens from a handler, and an API's URL.
func withTokens(t *testing.T, name string, timeout time.Duration, tokens http.HandlerFunc) (*http.Client, string) {
	mux := http.NewServeMux()
	mux.HandleFunc("/api", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		tokens(w, r)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	config := clientcredentials.Config{ClientID: "dummy", ClientSecret: "dummy", TokenURL: server.URL + "/token", AuthStyle: oauth2.AuthStyleInHeader}
	shared := *client.Default[client.Shared]()
	shared.Base = time.Millisecond
	shared.Timeout = timeout
	strategy, err := client.Strategy{Name: name}.Resolve(shared)
	if err != nil {
		t.Fatal(err)
	}
	policy, err := transport.New(strategy, transport.Options{Base: &oauth2.Transport{Source: config.TokenSource(context.Background())}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { policy.Close() })
	return policy.Client(), server.URL + "/api"
}

func TestRefusedCredentialsArePermanent(t *testing.T) {
	var asked atomic.Int32
	c, url := withTokens(t, "resilient", time.Minute, func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, `{"error":"invalid_client"}`)
	})
	_, err := c.Get(url)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); !ok || refusal.ErrorCode != "invalid_client" || asked.Load() != 1 {
		t.Errorf("got %v after %d requests for a token, want invalid_client after one", err, asked.Load())
	}
}

func TestATokenEndpointThatFailsForAWhileIsAskedAgain(t *testing.T) {
	var asked atomic.Int32
	c, url := withTokens(t, "resilient", time.Minute, func(w http.ResponseWriter, _ *http.Request) {
		switch asked.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			panic(http.ErrAbortHandler)
		default:
			fmt.Fprint(w, `{"access_token":"dummy"}`)
		}
	})
	resp, err := c.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if by := resp.Header.Get(transport.DegradedHeader); by != "" || asked.Load() != 3 {
		t.Errorf("degraded by %q after %d requests for a token, want a real answer after 3", by, asked.Load())
	}
}

func TestATimeoutHoldsWhileATokenIsAwaited(t *testing.T) {
	returned := make(chan struct{})
	defer close(returned)
	c, url := withTokens(t, "none", 50*time.Millisecond, func(http.ResponseWriter, *http.Request) { <-returned })
	if _, err := c.Get(url); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("error = %v, want a timeout", err)
	}
}
