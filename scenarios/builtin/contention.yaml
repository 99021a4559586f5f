# A hundred clients each update the same row once. A write fails with 409 if
# another committed while it ran, so clients that collide and then wait equally
# long collide again. This is the model behind "Exponential Backoff and Jitter"
# (Marc Brooker, AWS Architecture Blog, 2015).
name: contention
about: When writes collide, jitter does the same work with far fewer attempts, and sooner.
duration: 1s
deadline: 15s

traffic:
  - {burst: 100, at: 0s, writes: 100%}

provider:
  contention: true
  network: {dist: normal, mean: 10ms, sd: 2ms}
  latency: {dist: normal, mean: 20ms, sd: 2.828ms}    # from the read to the write: two messages

strategies:
  - name: no-wait
    layers:
      - retry: {attempts: unlimited, on: [409], writes: always, base: 0s, jitter: none}
  - name: exponential
    layers:
      - retry: {attempts: unlimited, on: [409], writes: always, base: 10ms, cap: 2s, jitter: none}
  - name: full-jitter
    layers:
      - retry: {attempts: unlimited, on: [409], writes: always, base: 10ms, cap: 2s, jitter: full}
