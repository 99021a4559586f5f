// Package clients builds HTTP clients with three popular libraries. Its tests show
// herdtest finding a fault in two of them, and passing the corrected client.
package clients

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/go-resty/resty/v2"
	"github.com/hashicorp/go-retryablehttp"
)

// Retryable is go-retryablehttp as it comes. It obeys Retry-After to the letter,
// so all who were told the same time come back together.
func Retryable(base http.RoundTripper) *http.Client {
	return retryable(base).StandardClient()
}

// Corrected is go-retryablehttp with random time added to every wait. That
// spreads the herd, and can never shorten a Retry-After.
func Corrected(base http.RoundTripper) *http.Client {
	c := retryable(base)
	c.Backoff = func(least, most time.Duration, attempt int, resp *http.Response) time.Duration {
		wait := retryablehttp.DefaultBackoff(least, most, attempt, resp)
		return wait + rand.N(max(wait, 10*time.Second))
	}
	return c.StandardClient()
}

func retryable(base http.RoundTripper) *retryablehttp.Client {
	c := retryablehttp.NewClient()
	c.HTTPClient.Transport, c.Logger = base, nil
	return c
}

// Failsafe is failsafe-go's HTTP policy with a jitter factor. The factor moves a
// Retry-After either way, so about half of its retries come too soon.
func Failsafe(base http.RoundTripper) *http.Client {
	policy := failsafehttp.NewRetryPolicyBuilder().WithBackoff(time.Second, 30*time.Second).WithJitterFactor(0.25).Build()
	return &http.Client{Transport: failsafehttp.NewRoundTripper(base, policy)}
}

// Validator is a small SDK built on resty.
type Validator struct{ client *resty.Client }

// NewValidator returns a Validator that retries server errors three times.
func NewValidator(url string, base http.RoundTripper) *Validator {
	return &Validator{resty.New().SetBaseURL(url).SetTransport(base).SetRetryCount(3).
		AddRetryCondition(func(r *resty.Response, err error) bool {
			return err != nil || r.StatusCode() >= http.StatusInternalServerError
		})}
}

// Validate returns the provider's verdict on an address.
func (v *Validator) Validate(ctx context.Context, email string) (string, error) {
	var answer struct{ Result string }
	resp, err := v.client.R().SetContext(ctx).SetQueryParam("email", email).SetResult(&answer).Get("/v1/validate")
	if err == nil && resp.IsError() {
		err = fmt.Errorf("validating an address: %s", resp.Status())
	}
	return answer.Result, err
}
