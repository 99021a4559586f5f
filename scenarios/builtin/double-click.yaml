# The provider is slow, so people click again, sometimes after changing the case
# of their address or adding a space. The repeats alone take the traffic over
# the limit.
name: double-click
about: Sharing one answer among repeated calls keeps the load under the limit.
duration: 20s
deadline: 2s

traffic:
  - rate: 80/s
    repeats: {share: 60%, after: 200ms, respelt: 50%}

provider:
  latency: {dist: lognormal, p50: 250ms, p99: 600ms}
  limits:
    - {algorithm: token-bucket, rate: 100/s, burst: 30}

client: {attempts: 3, base: 200ms, cap: 1s, timeout: 1s}

strategies:
  - none
  - backoff+jitter
  - name: dedupe              # only while the first call is in flight
    layers:
      - dedupe: {normalise: [email]}
      - timeout: 1s
  - name: cache+dedupe
    layers:
      - cache: {ttl: 1m, normalise: [email]}
      - dedupe: {normalise: [email]}
      - timeout: 1s
