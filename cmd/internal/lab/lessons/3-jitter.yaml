title: Jitter
about: The same burst, with a random wait in place of an exact one.
situation:
  - >-
    Again {{slider "burst"}} calls arrive together at a limit of {{slider "limit"}}, and each may make
    {{slider "attempts"}} attempts. <code>backoff</code> waits {{slider "base"}} and then doubles it, as before.
  - >-
    Two more clients add <em>jitter</em>, which makes the wait random. <code>little-jitter</code> takes up to
    {{setting "strategies.1.layers.0.retry.spread"}} off each wait. <code>backoff+jitter</code> draws it from
    anywhere between nothing and the full time, so on average it waits only half as long as <code>backoff</code>.
question: <code>backoff+jitter</code> comes back sooner. What does that do?
choices:
  - text: It sends more attempts, and fewer calls succeed.
    why: Coming back sooner hurts only if everyone comes back at the same time.
  - text: More calls succeed, and it sends fewer attempts.
    right: true
    why: Spread out, the retries arrive about as fast as the limit makes room.
  - text: More calls succeed, at the price of more attempts.
    why: There is no price here. A call that gets in stops retrying.
finding: Jitter dissolves the waves
explanation:
  - >-
    Success rose from {{figure "backoff" "success"}} to {{figure "backoff+jitter" "success"}}, while attempts per
    call fell from {{figure "backoff" "amplification"}} to {{figure "backoff+jitter" "amplification"}}. In the replay
    the columns have become a cloud, and the densest moment of retries fell from {{figure "backoff" "retry_peak"}} to
    {{figure "backoff+jitter" "retry_peak"}}. The time that the provider spent idle between waves is now put to use.
  - >-
    The amount matters. <code>little-jitter</code> only blurs the waves: it still peaks at
    {{figure "little-jitter" "retry_peak"}}, and answers {{figure "little-jitter" "success"}}. The retries must be spread
    over about as long as the provider needs to serve the crowd.
rule: Make the whole wait random, and not just its edge.
try: Drag <em>Jitter</em> slowly down to nothing, and watch the waves form again. Then double the <em>Burst</em>.
metrics: [success, amplification, retry_peak, p95]
replay: {from: 0.5s, to: 9s}
scenario: |
  duration: 10s
  traffic:
    - {burst: 400, at: 1s, over: 100ms}
  provider:
    limits:
      - {algorithm: token-bucket, rate: 150/s, burst: 30}
    retry_after: none
  client: {attempts: 4, base: 1s, cap: 4s}
  strategies:
    - backoff
    - name: little-jitter
      layers:
        - retry: {attempts: 4, base: 1s, cap: 4s, jitter: downward, spread: 10%}
        - timeout: 1s
    - backoff+jitter
