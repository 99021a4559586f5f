package client

import "time"

// imitations are real libraries' defaults, with their faults kept on purpose.
// docs/strategies.md says where each differs from the real thing.
var imitations = []named{
	{"aws-sdk", "AWS SDK for Go v2 1.51.2, standard mode: 3 attempts, full jitter, a retry quota; ignores Retry-After.", fixed(awsSDK)},
	{"grpc", "gRPC, the example policy of gRFC A6 (2026-06): 4 attempts from 100 ms, jitter ±20%, throttled.", fixed(grpc)},
	{"envoy", "Envoy (API of go-control-plane 1.40.0) with retry_on 5xx: 1 retry within 25 ms, 3 retries at a time.", fixed(envoy)},
	{"dotnet", ".NET standard resilience handler (dotnet/extensions 2026-08): bulkhead, timeouts, 4 attempts, breaker.", fixed(dotnet)},
	{"go-retryablehttp", "go-retryablehttp 0.7.8: 5 attempts, waiting 1, 2, 4 and 8 s or exactly Retry-After; no jitter.", fixed(retryableHTTP)},
	{"urllib3", "urllib3 2.7.0: 4 attempts with no wait; retries a status only if it has Retry-After.", fixed(urllib3)},
	{"openai", "openai-python 3.3.1: 3 attempts from 0.5 s, or exactly Retry-After up to 2 minutes.", fixed(openAI)},
	{"stripe", "stripe-python 15.3.1: 3 attempts from 0.5 s, with an idempotency key; does not retry 429.", fixed(stripe)},
}

func fixed(layers func() []LayerConfig) func(Shared) []LayerConfig {
	return func(Shared) []LayerConfig { return layers() }
}

// libraryRetry starts from what most libraries do: they resend any write.
func libraryRetry(attempts int, base, ceiling time.Duration, jitter string, on ...string) *Retry {
	r := Default[Retry]()
	r.Attempts, r.Base, r.Cap, r.Jitter, r.On, r.Writes = attempts, base, ceiling, jitter, on, "always"
	return r
}

func awsSDK() []LayerConfig {
	r := libraryRetry(3, 50*time.Millisecond, 20*time.Second, "full",
		"429", "500", "502", "503", "504", "timeout", "connect", "broken")
	r.ThrottledBase, r.RetryAfter.Mode = time.Second, "ignore"
	r.Budget = Default[Budget]()
	r.Budget.Rule, r.Budget.Burst = "aws", 500
	return []LayerConfig{{Retry: r}}
}

func grpc() []LayerConfig {
	// These are what gRPC reads as UNAVAILABLE.
	r := libraryRetry(4, 100*time.Millisecond, time.Second, "proportional", "429", "502", "503", "504", "connect", "broken")
	r.RetryAfter.Mode = "ignore"
	r.Budget = Default[Budget]()
	r.Budget.Rule = "grpc"
	return []LayerConfig{{Retry: r}}
}

func envoy() []LayerConfig {
	r := libraryRetry(2, 25*time.Millisecond, 250*time.Millisecond, "full", "5xx", "connect", "broken")
	r.RetryAfter.Mode = "ignore"
	r.Budget = &Budget{Rule: "concurrent", Burst: 3}
	return []LayerConfig{within(15 * time.Second), {Retry: r}}
}

func dotnet() []LayerConfig {
	bulkhead := Default[Bulkhead]()
	bulkhead.Limit = 1000
	failures := []string{"408", "429", "5xx", "timeout", "connect", "broken", "permanent"}
	r := libraryRetry(4, 2*time.Second, Never, "polly", failures...)
	r.RetryAfter.Mode, r.RetryAfter.Forms, r.MaxRetryAfter = "replace", []string{"seconds", "date", "old-date", "zero"}, Never
	b := Default[Breaker]()
	b.Share, b.MinCalls, b.Window, b.Open, b.On = 0.1, 100, 30*time.Second, 5*time.Second, failures
	return []LayerConfig{{Bulkhead: bulkhead}, within(30 * time.Second), {Retry: r}, {Breaker: b}, within(10 * time.Second)}
}

func retryableHTTP() []LayerConfig {
	r := libraryRetry(5, time.Second, 30*time.Second, "none", "429", "5xx", "timeout", "connect", "broken")
	r.Except = []string{"501"}
	r.RetryAfter.Mode, r.RetryAfter.Forms, r.RetryAfter.Statuses = "replace", []string{"seconds", "date", "zero"}, []int{429, 503}
	// More seconds than a Duration can hold overflow into no wait at all.
	r.MaxRetryAfter, r.RetryAfter.TooLong = Never, "at-once"
	return []LayerConfig{{Retry: r}}
}

func urllib3() []LayerConfig {
	r := libraryRetry(4, 0, 2*time.Minute, "none", "retry-after", "timeout", "connect", "broken")
	r.Writes, r.MaxRetryAfter = "unsent", 6*time.Hour
	r.RetryAfter = RetryAfter{Mode: "replace", Forms: []string{"seconds", "date", "old-date"}, TooLong: "clamp", Unreadable: "give-up"}
	return []LayerConfig{{Retry: r}}
}

func openAI() []LayerConfig {
	r := libraryRetry(3, 500*time.Millisecond, 8*time.Second, "downward",
		"408", "409", "429", "5xx", "timeout", "connect", "broken", "permanent")
	r.Spread, r.ShouldRetry, r.RetryAfter.Mode, r.MaxRetryAfter = 0.25, true, "replace", 2*time.Minute
	return []LayerConfig{{Retry: r}, {Timeout: &Timeout{After: 10 * time.Minute, Connect: 5 * time.Second}}}
}

func stripe() []LayerConfig {
	r := libraryRetry(3, 500*time.Millisecond, 5*time.Second, "equal", "409", "5xx", "timeout", "connect", "broken")
	r.MinWait, r.ShouldRetry, r.RetryAfter.Mode = 500*time.Millisecond, true, "ignore"
	return []LayerConfig{{Idempotency: &Idempotency{}}, {Retry: r}, within(80 * time.Second)}
}
