# A fixed window hands out its whole quota at once and then refuses everyone
# until it resets. Clients that wait for the reset all arrive together, every
# window. One that paces itself never meets the limit.
name: window-reset
about: A fixed window gathers everyone it refused and releases them at each reset.
duration: 25s
deadline: 10s

traffic:
  - {rate: 80/s}
  - {rate: 60/s, from: 2s, to: 12s}

provider:
  latency: 20ms
  limits:
    - {algorithm: fixed-window, limit: 500, window: 5s}
  retry_after: {wait: computed, form: date}

client: {attempts: 4, base: 2s, cap: 4s, timeout: 1s}

strategies:
  - none
  - backoff
  - backoff+jitter
  - name: paced
    layers:
      - retry: {attempts: 4, base: 2s, cap: 4s}
      - rate_limit: {rate: 95/s, burst: 10, max_wait: 8s}
      - timeout: 1s
