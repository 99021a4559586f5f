title: Four kinds of limit
about: Two buckets and two windows, all with the same advertised rate.
situation:
  - >-
    Four providers all advertise a limit of {{slider "limit"}}. A <em>token bucket</em> saves up a second's worth of
    permits and refills steadily. A <em>leaky bucket</em> queues up to a second's worth of calls and serves them at an even
    pace. A <em>fixed window</em> counts calls, and starts afresh as each second begins. A <em>sliding window</em> counts
    over the second that has just passed.
  - >-
    After a quiet spell, you send each of them {{slider "burst"}} calls in {{setting "traffic.0.over"}}, just as one second
    ends and the next begins. Nothing is retried.
question: One of them lets the whole burst through. Which?
choices:
  - text: The token bucket.
    why: It admits what it has saved up, and the little that drips in meanwhile.
  - text: The leaky bucket.
    why: Its queue fills, and then it refuses like the rest.
  - text: The fixed window.
    right: true
    why: Its count went back to nothing in the middle of the burst.
  - text: The sliding window.
    why: It is the strictest of the four.
finding: One number, four meanings
explanation:
  - >-
    The fixed window admitted {{figure "fixed-window" "success"}} of the burst: a full allowance at the end of one second, and
    another at the start of the next. The sliding window has no such seam, and admitted
    {{figure "sliding-window" "success"}}.
  - >-
    The buckets admitted much the same as each other, {{figure "token-bucket" "success"}} and
    {{figure "leaky-bucket" "success"}}, but they feel quite different. The token bucket's median answer took
    {{figure "token-bucket" "p50"}}. The leaky bucket's took {{figure "leaky-bucket" "p50"}}, as the lengthening lines in the
    replay show. It gives the provider an even load, and the caller pays for that in waiting.
rule: A rate alone does not describe a limit. Ask how it counts, and how large a burst it takes.
try: >-
  Tick <code>backoff</code> and <code>backoff+jitter</code>, and raise the <em>Burst</em>. All four limits are in the list of scenarios.
metrics: [success, throttled_share, p50, p95]
chart: answered
replay: {from: 0.8s, to: 2.2s}
scenario: |
  duration: 2s
  deadline: 5s
  traffic:
    - {burst: 200, at: 900ms, over: 200ms}
  client: {timeout: 2s}
  strategies: [none]
varies: limit
variants:
  - {name: token-bucket, set: "provider.limits=[{algorithm: token-bucket, rate: 100/s, burst: 100}]"}
  - {name: leaky-bucket, set: "provider.limits=[{algorithm: leaky-bucket, rate: 100/s, burst: 100}]"}
  - {name: fixed-window, set: "provider.limits=[{algorithm: fixed-window, limit: 100, window: 1s}]"}
  - {name: sliding-window, set: "provider.limits=[{algorithm: sliding-window, limit: 100, window: 1s}]"}
