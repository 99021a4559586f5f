# A herd needs synchronised arrivals and a limit that reacts to load. Here 400
# calls arrive at once, the limit turns most of them away, and without jitter
# they all come back at once too.
#
# Every key is described in docs/scenarios.md.
name: thundering-herd
about: A burst meets a rate limit, and backoff without jitter brings it back in waves.
duration: 16s                 # calls arrive for this long
deadline: 10s                 # a real answer after this counts as late

traffic:                      # streams, added together
  - {rate: 30/s}              # at random (Poisson); from and to are optional
  - {burst: 400, at: 1s, over: 100ms}

provider:
  latency: 20ms               # or {dist: exponential, mean: 10ms}, {dist: lognormal, p50: 20ms, p99: 200ms}
  # workers: 3                # default: unlimited
  # queue: 100                # default: unlimited; 503 when full
  limits:
    - {algorithm: token-bucket, rate: 150/s, burst: 30}
  retry_after: computed       # on 429s: computed, none, or a duration
  faults:
    - {kind: outage, from: 10s, to: 13s}         # 503 at once
    # - {kind: status, status: 429, share: 30%}  # each attempt, independently
    # - {kind: stall, from: 10s, to: 15s}        # held, then all arrive together

client:                       # shared by the named strategies, so that they differ in one thing
  instances: 1
  attempts: 4                 # including the first
  base: 1s
  cap: 4s
  timeout: 1s                 # for each attempt

strategies:                   # "herdlab list" shows all the names
  - none
  - naive
  - backoff
  - backoff+jitter
  - breaker
  # - name: mine              # or a stack of your own, outermost layer first
  #   layers:
  #     - timeout: 2s
  #     - retry: {attempts: 3, base: 100ms, cap: 1s, jitter: full}
  #     - timeout: 500ms

# expect:                     # exit 1 unless these hold
#   - "backoff+jitter: success >= 95%"
