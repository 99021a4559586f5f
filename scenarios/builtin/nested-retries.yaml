# An app retries a call to an SDK that already retries. Each layer looks modest
# alone, but in an outage their attempts multiply.
name: nested-retries
about: Three attempts around three attempts are nine, just when the provider is down.
duration: 20s
deadline: 5s

traffic:
  - {rate: 50/s}

provider:
  latency: 20ms
  faults:
    - {kind: outage, from: 4s, to: 14s}

client: {attempts: 3, base: 100ms, cap: 1s, timeout: 1s}

strategies:
  - none
  - backoff+jitter
  - name: app-over-sdk
    layers:
      - retry: {attempts: 3, base: 300ms, cap: 1s}    # the app
      - retry: {attempts: 3, base: 100ms, cap: 1s}    # the SDK
      - timeout: 1s
