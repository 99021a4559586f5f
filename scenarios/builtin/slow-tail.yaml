# One attempt in twenty takes 2 s longer, for no reason that a second attempt
# would share. A retry has to wait for the timeout first. A hedge does not.
name: slow-tail
about: A hedge cuts the slow tail for a few per cent more load.
duration: 15s
deadline: 500ms

traffic:
  - {rate: 100/s}

provider:
  latency: {dist: lognormal, p50: 20ms, p99: 80ms}
  faults:
    - {kind: slowdown, share: 5%, extra: 2s}

client: {attempts: 3, base: 100ms, cap: 1s, timeout: 1s}

strategies:
  - none
  - backoff+jitter
  - name: hedged
    layers:
      - hedge: {after: 100ms, attempts: 2}
      - timeout: 1s
