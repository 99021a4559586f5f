//go:build e2e && soak

package imitations

import (
	"testing"
	"time"
)

func TestSoakImitations(t *testing.T) {
	for name, compare := range map[string]func(*testing.T, int){
		"aws-sdk": compareAWS, "grpc": compareGRPC, "go-retryablehttp": compareRetryableHTTP,
		"urllib3": compareUrllib3, "openai": compareOpenAI, "stripe": compareStripe,
	} {
		t.Run(name, func(t *testing.T) { compare(t, 400) })
	}
}

func TestSoakGRPCAfterRefusedConnections(t *testing.T) {
	compareGRPCRecovery(t, 1000, 10*time.Second, 30*time.Second, 10*time.Minute)
}
