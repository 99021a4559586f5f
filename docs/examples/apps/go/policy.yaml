name: sign-up
layers:
  - fallback: {body: '{"result":"unknown"}'}   # let the user in, and say that the address is unchecked
  - timeout: 1900ms                            # the whole call
  - retry: {attempts: 3, base: 200ms, cap: 1s, jitter: full, budget: 10%}
  - breaker: {failures: 10, open: 1s, count_429: false}
  - rate_limit: {rate: 145/s, burst: 40, max_wait: 500ms}   # just under the provider's limit
  - timeout: 500ms                             # each attempt
