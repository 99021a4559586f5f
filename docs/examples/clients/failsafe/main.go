// Failsafe makes one call through failsafe-go's default HTTP policy.
package main

import (
	"net/http"

	"github.com/failsafe-go/failsafe-go/failsafehttp"

	"github.com/herdlab/herdlab/docs/examples/clients/internal/onecall"
)

func main() {
	policy := failsafehttp.NewRetryPolicyBuilder().Build()
	onecall.Main(&http.Client{Transport: failsafehttp.NewRoundTripper(http.DefaultTransport, policy)})
}
