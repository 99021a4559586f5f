package live

import (
	"net/http"
	"net/url"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/herdlab/herdlab/fakeprovider"
)

// ProviderTarget returns an [Attack.Target] for the fake provider at the base URL:
// a validation for a read, and a sign-up for a write.
func ProviderTarget(base string) func(*Call, *vegeta.Target) {
	return func(c *Call, target *vegeta.Target) {
		if c.Write {
			target.Method, target.URL = http.MethodPost, base+fakeprovider.SignupsPath
			target.Body = []byte(`{"email":"` + c.Email() + `"}`)
			target.Header.Set("Content-Type", "application/json")
		} else {
			target.Method, target.URL = http.MethodGet, base+fakeprovider.ValidatePath+"?email="+url.QueryEscape(c.Email())
		}
		c.Label(target.Header)
	}
}
