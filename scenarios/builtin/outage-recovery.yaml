# The provider is down for 8 s and says, truthfully, when it will be back. Every
# client that takes Retry-After at its word returns in the same second, and
# overflows the queue of a provider that could have served them all.
name: outage-recovery
about: Retry-After is a starting gun, unless clients add jitter to it.
duration: 25s
deadline: 20s

traffic:
  - {rate: 80/s}

provider:
  latency: 40ms
  workers: 12                 # 300/s
  queue: 30
  faults:
    - {kind: outage, from: 4s, to: 12s, retry_after: {wait: computed, form: date}}

client: {attempts: 3, base: 4s, cap: 8s, timeout: 1s}

strategies: [none, backoff, backoff+jitter, go-retryablehttp]
