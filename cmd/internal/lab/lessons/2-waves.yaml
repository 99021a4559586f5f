title: Exponential backoff
about: A burst meets a rate limit, and the client waits longer each time.
situation:
  - >-
    A scheduled job starts on every server at once, and {{slider "burst"}} calls reach the provider within
    {{setting "traffic.0.over"}}. Its limit is {{slider "limit"}}, so it could serve them all in a few seconds,
    and each call can afford to take {{deadline}}.
  - >-
    This time the client is polite. <code>backoff</code> waits {{slider "base"}} after a refusal, doubles the wait
    each time, and makes up to {{slider "attempts"}} attempts. That is exponential backoff, by the book.
question: How many of the calls get their answer?
choices:
  - text: Nearly all. There is capacity and time to spare.
    why: The capacity is there, but it falls between the waves, when no call is there to use it.
  - text: About three quarters.
    why: That would take more waves than there are attempts.
  - text: Fewer than half.
    right: true
    why: The calls keep arriving in a crowd, and a crowd is what the limit refuses.
finding: Backoff makes waves
explanation:
  - >-
    Only {{figure "backoff" "success"}} were answered. Look down the replay: the retries stand in columns. The
    refused calls all failed in the same moment and all waited exactly as long, so the burst came back whole, at up to
    {{figure "backoff" "retry_peak"}} against a limit of {{slider "limit"}}.
  - >-
    This is the <em>thundering herd</em>. The limit saves up room for only {{setting "provider.limits.0.burst"}} calls,
    however long it rests. The burst got {{figure "none" "success"}} of its calls through, as <code>none</code> shows, and each
    wave gets about as many again. Between the waves the provider stands idle, and a longer wait would only leave it idle for longer.
rule: Backoff moves a crowd to a later time. It does not break the crowd up.
try: >-
  Halve the <em>Base wait</em>, and the waves only come sooner. Then add to <em>Attempts</em>, and see what one more wave buys.
metrics: [success, amplification, retry_peak]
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
  strategies: [none, backoff]
