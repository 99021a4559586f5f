# For 20 s twice as many calls arrive as the limit admits. No retry can make
# room, so retries only take the place of other people's first attempts. What
# helps is to send less and to have a fallback.
name: signup-spike
about: Under lasting overload, retries double the load and buy nothing.
duration: 60s
deadline: 2s

traffic:
  - {rate: 30/s}
  - {rate: 270/s, from: 10s, to: 30s}

provider:
  latency: 20ms
  limits:
    - {algorithm: token-bucket, rate: 150/s, burst: 50}

client: {attempts: 3, base: 200ms, cap: 2s, timeout: 500ms}

strategies: [none, naive, backoff, backoff+jitter, breaker]
