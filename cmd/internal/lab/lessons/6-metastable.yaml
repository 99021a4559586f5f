title: A short freeze
about: A busy provider stops for a few seconds. How long does the trouble last?
situation:
  - >-
    This provider has no rate limit. It has {{setting "provider.workers"}} workers and a queue, and your
    {{slider "rate"}} keeps them about two thirds busy. From {{setting "provider.faults.0.from"}} to
    {{setting "provider.faults.0.to"}} it freezes, as in a database failover. After that it is as fast as ever.
  - >-
    <code>backoff+jitter</code> does all that the earlier lessons ask. It gives an attempt {{timeout}}, backs off with full
    jitter, and stops after {{slider "attempts"}} attempts. <code>budget</code> is the same, but keeps its retries to a
    tenth of its calls. <code>breaker</code> stops sending for a while when failures come in a row.
question: Once the freeze is over, how soon does <code>backoff+jitter</code> recover?
choices:
  - text: Never, while the traffic lasts.
    right: true
    why: The retries have become the overload.
  - text: Slowly, but sooner than <code>none</code>, which never retries.
    why: It is the other way round. With no retries, the queue does drain.
  - text: Within a few seconds, as the queue drains.
    why: The queue drains only if less arrives than the workers can serve.
finding: When jitter is not enough
explanation:
  - >-
    After the freeze the queue is so long that every attempt times out before its turn. So every call makes all its attempts.
    That is {{during "backoff+jitter" "amplification" "15s" "30s"}} the usual load, and more than the workers can serve. The queue
    grows, and attempts go on timing out. The workers never rest, and {{figure "backoff+jitter" "wasted_work"}} of what they do
    is for callers who have left.
  - >-
    This is a <em>metastable failure</em>: it outlives its cause. Jitter changes when the retries arrive, but not how many.
    Only sending less helps. <code>budget</code> held the load to {{figure "budget" "amplification"}} and recovered in
    {{figure "budget" "recovery"}}. <code>breaker</code> refused calls itself, so that the queue stayed short, and recovered in
    {{figure "breaker" "recovery"}}. Even <code>none</code> answered {{figure "none" "success"}}, against
    {{figure "backoff+jitter" "success"}}.
rule: Limit retries across all calls, with a budget or a breaker, and not only within each call.
try: Lower the <em>Steady rate</em> until <code>backoff+jitter</code> recovers. Then reset it, raise <em>Instances</em>, and see what becomes of the breaker and the budget.
metrics: [success, amplification, recovery, wasted_work]
replay: {from: 3s, to: 23s}
scenario: |
  duration: 40s
  deadline: 5s
  traffic:
    - {rate: 100/s}
  provider:
    latency: {dist: exponential, mean: 20ms}
    workers: 3
    faults:
      - {kind: stall, from: 5s, to: 9s}
  client: {attempts: 3, base: 200ms, cap: 2s, timeout: 1s}
  strategies: [none, backoff+jitter, budget, breaker]
