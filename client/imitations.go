package client

import "time"

// imitations are real libraries' defaults, with their faults kept on purpose.
// docs/strategies.md says where each differs from the real thing.
var imitations = []named{
	{"aws-sdk", "AWS SDK for Go v2 1.51.2, standard mode: 3 attempts, full jitter, a retry quota; ignores Retry-After.", awsSDK},
	{"grpc", "gRPC, the example policy of gRFC A6 (2026-06): 4 attempts from 100 ms, jitter ±20%, throttled; reconnect backoff.", grpc},
	{"envoy", "Envoy (API of go-control-plane 1.40.0) with retry_on 5xx: 1 retry within 25 ms, 3 retries at a time.", envoy},
	{"dotnet", ".NET standard resilience handler (dotnet/extensions 2026-08): bulkhead, timeouts, 4 attempts, breaker.", dotnet},
	{"go-retryablehttp", "go-retryablehttp 0.7.8: 5 attempts, waiting 1, 2, 4 and 8 s or exactly Retry-After; no jitter.", retryableHTTP},
	{"urllib3", "urllib3 2.8.0: 4 attempts with no wait; retries a status only if it has Retry-After.", urllib3},
	{"openai", "openai-python 3.3.1: 3 attempts from 0.5 s, or exactly Retry-After up to 2 minutes.", openAI},
	{"stripe", "stripe-python 15.3.1: 3 attempts from 0.5 s, with an idempotency key; does not retry 429.", stripe},
}

// libraryRetry starts from what most libraries do: they resend any write, and sleep
// into a timeout.
func libraryRetry(attempts int, base, ceiling time.Duration, jitter string, on ...string) *Retry {
	r := Default[Retry]()
	r.Attempts = attempts
	r.Base = base
	r.Cap = ceiling
	r.Jitter = jitter
	r.On = on
	r.Writes = "always"
	r.Overrun = true
	return r
}

// connectionPool lets limit attempts go at once, and queue more wait for a connection.
func connectionPool(limit, queue int) LayerConfig {
	b := Default[Bulkhead]()
	b.Limit = limit
	b.Queue = queue
	return LayerConfig{Bulkhead: b}
}

func connectWithin(d time.Duration) LayerConfig { return LayerConfig{Timeout: &Timeout{Connect: d}} }

func awsSDK(Shared) []LayerConfig {
	r := libraryRetry(3, 50*time.Millisecond, 20*time.Second, "full",
		"429", "500", "502", "503", "504", "timeout", "connect", "broken")
	r.Except = []string{"cut"}
	r.ThrottledBase = time.Second
	r.RetryAfter.Mode = "ignore"
	r.Budget = Default[Budget]()
	r.Budget.Rule = "aws"
	r.Budget.Burst = 500
	return []LayerConfig{{Retry: r}, connectionPool(2048, Unlimited), connectWithin(30 * time.Second)}
}

func grpc(Shared) []LayerConfig {
	// These are what gRPC reads as UNAVAILABLE.
	r := libraryRetry(4, 100*time.Millisecond, time.Second, "proportional", "429", "502", "503", "504", "connect", "broken", "rejected")
	r.Except = []string{"cut"}
	r.CutErrors = "broken"
	r.RetryAfter.Mode = "ignore"
	r.Budget = Default[Budget]()
	r.Budget.Rule = "grpc"
	return []LayerConfig{{Retry: r}, {Reconnect: Default[Reconnect]()}, connectWithin(20 * time.Second)}
}

func envoy(Shared) []LayerConfig {
	r := libraryRetry(2, 25*time.Millisecond, 250*time.Millisecond, "full", "5xx", "connect", "broken", "permanent")
	r.Except = []string{"cut"}
	r.RetryAfter.Mode = "ignore"
	r.Budget = Default[Budget]()
	r.Budget.Rule = "concurrent"
	r.Budget.Burst = 3
	r.Budget.Ratio = 0
	return []LayerConfig{timeoutAfter(15 * time.Second), {Retry: r}, connectionPool(1024, 1024), connectWithin(5 * time.Second)}
}

func dotnet(Shared) []LayerConfig {
	bulkhead := Default[Bulkhead]()
	bulkhead.Limit = 1000
	failures := []string{"408", "429", "5xx", "timeout", "connect", "broken", "permanent"}
	r := libraryRetry(4, 2*time.Second, Never, "polly", failures...)
	r.Except = []string{"cut"} // the body is read after the handler has returned
	r.RetryAfter.Mode = "replace"
	r.RetryAfter.Forms = []string{"seconds", "date", "old-date", "zero"}
	r.MaxRetryAfter = Never
	b := Default[Breaker]()
	b.Share = 0.1
	b.MinCalls = 100
	b.Window = 30 * time.Second
	b.Open = 5 * time.Second
	b.On = failures
	b.Except = r.Except
	return []LayerConfig{{Bulkhead: bulkhead}, timeoutAfter(30 * time.Second), {Retry: r}, {Breaker: b}, timeoutAfter(10 * time.Second)}
}

func retryableHTTP(Shared) []LayerConfig {
	r := libraryRetry(5, time.Second, 30*time.Second, "none", "429", "5xx", "timeout", "connect", "broken")
	r.Except = []string{"501", "cut"}
	r.RetryAfter.Mode = "replace"
	r.RetryAfter.Forms = []string{"seconds", "date", "zero"}
	r.RetryAfter.Statuses = []int{429, 503}
	// More seconds than a Duration can hold overflow into no wait at all.
	r.MaxRetryAfter = Never
	r.RetryAfter.TooLong = "at-once"
	return []LayerConfig{{Retry: r}, connectWithin(30 * time.Second)}
}

func urllib3(Shared) []LayerConfig {
	r := libraryRetry(4, 0, 2*time.Minute, "none", "retry-after", "timeout", "connect", "broken", "permanent")
	r.Writes = "idempotent"
	r.CutErrors = "broken"
	r.MaxRetryAfter = 6 * time.Hour
	r.RetryAfter = RetryAfter{Mode: "replace", Forms: []string{"seconds", "date", "old-date"}, TooLong: "clamp", Unreadable: "give-up"}
	return []LayerConfig{{Retry: r}}
}

func openAI(Shared) []LayerConfig {
	r := libraryRetry(3, 500*time.Millisecond, 8*time.Second, "downward",
		"408", "409", "429", "5xx", "timeout", "connect", "broken", "permanent", "rejected")
	r.Spread = 0.25
	r.CutErrors = "broken"
	r.ShouldRetry = true
	r.RetryAfter.Mode = "replace"
	r.MaxRetryAfter = 2 * time.Minute
	pool := connectionPool(1000, Unlimited)
	pool.Bulkhead.MaxWait = 10 * time.Minute
	return []LayerConfig{{Retry: r}, pool, {Timeout: &Timeout{After: 10 * time.Minute, Connect: 5 * time.Second}}}
}

func stripe(Shared) []LayerConfig {
	r := libraryRetry(3, 500*time.Millisecond, 5*time.Second, "equal", "409", "5xx", "timeout", "connect", "broken")
	r.Except = []string{"cut"}
	r.CutErrors = "give-up"
	r.MinWait = 500 * time.Millisecond
	r.ShouldRetry = true
	r.RetryAfter.Mode = "ignore"
	return []LayerConfig{{Idempotency: &Idempotency{}}, {Retry: r}, timeoutAfter(80 * time.Second)}
}
