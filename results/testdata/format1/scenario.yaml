name: format-1
about: A little of everything that format 1 can say.
duration: 3s
deadline: 2s

traffic:
  - {rate: 10/s, ramp_to: 20/s, wave: {period: 2s, swing: 20%}, writes: 30%, users: 5, api_key: gold}
  - {rate: 300/min, pacing: even, from: 500ms, to: 2s, repeats: {share: 0.2, after: 100ms}, addresses: 4}
  - {burst: 40, at: 500ms, over: 100ms}
  - {clients: 2, think: {dist: exponential, mean: 500ms}}
  - {name: billing, rate: 5/s, bystander: backoff}

provider:
  latency: {dist: lognormal, p50: 10ms, p99: 50ms}
  workers: 4
  queue: 20
  limits:
    - {algorithm: token-bucket, rate: 60/s, burst: 10}
  retry_after: computed
  faults:
    - {kind: outage, from: 1200ms, to: 1500ms}
    - {kind: status, status: 429, share: 5%}
    - {kind: lost-response, only: writes, share: 10%}

client: {instances: 2, attempts: 3, base: 200ms, cap: 1s, timeout: 300ms}

strategies:
  - backoff
  - name: mine
    layers:
      - fallback: {recheck: 200ms}
      - dedupe
      - idempotency
      - timeout: 1800ms
      - retry: {attempts: 3, base: 100ms, cap: 1s, jitter: full, budget: 50%}
      - breaker
      - hedge: 40ms
      - timeout: 300ms

expect:
  - "mine: success >= 10%"
