# The provider can serve 300/s and is asked for 200/s. After a stall its queue
# is so long that every attempt times out, each call then makes three, and 600/s
# keeps the queue growing for ever. Jitter spreads that load but does not lessen
# it. Only a client that sends less gets out.
name: metastable
about: A short stall tips retrying clients into an overload that never ends, jitter or not.
duration: 90s
deadline: 5s

traffic:
  - {rate: 200/s}

provider:
  latency: {dist: exponential, mean: 10ms}
  workers: 3                  # the queue has no limit, and abandoned work is still done
  faults:
    - {kind: stall, from: 10s, to: 15s}

client: {attempts: 3, base: 200ms, cap: 2s, timeout: 1s}

strategies: [none, naive, backoff, backoff+jitter, breaker, budget]
