# One sign-up in ten commits, but its response is lost. The client cannot tell
# that from a request that never arrived: it can give up, sign the user up
# twice, or send the same Idempotency-Key again.
name: lost-responses
about: Retrying a write whose response was lost commits it twice, unless it has a key.
duration: 15s
deadline: 5s

traffic:
  - {rate: 50/s, writes: 100%}

provider:
  latency: 30ms
  faults:
    - {kind: lost-response, share: 10%}

client: {attempts: 4, base: 200ms, cap: 1s, timeout: 1s}

strategies:
  - naive                     # sends it again
  - backoff+jitter            # will not repeat a write that may have committed
  - name: keyed
    layers:
      - idempotency
      - retry: {attempts: 4, base: 200ms, cap: 1s, writes: always}
      - timeout: 1s
