# The failures here have nothing to do with load, and the provider has room to
# spare. Waiting only uses up the deadline.
name: flaky
about: With spare capacity and independent failures, retrying at once wins.
duration: 30s
deadline: 300ms

traffic:
  - {rate: 100/s}

provider:
  latency: 20ms
  faults:
    - {kind: status, status: 503, share: 20%}

client: {attempts: 4, base: 200ms, cap: 2s, timeout: 500ms}

strategies: [none, naive, backoff, backoff+jitter]
