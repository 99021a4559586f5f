title: Retrying at once
about: The provider says no. Is it worth asking again straight away?
situation:
  - >-
    Your sign-up page checks each e-mail address with a provider, whose rate limit is {{slider "limit"}}.
    You usually need {{setting "traffic.0.rate"}}. Then a newsletter goes out, and for a few seconds
    another {{setting "traffic.1.rate"}} arrive. The provider turns the excess away with
    <code>429 Too Many Requests</code>. It has {{setting "provider.workers"}} workers. Saying yes takes one of them
    {{setting "provider.latency.mean"}}, and saying no takes {{setting "provider.rejection_cost"}}.
  - >-
    One client, <code>none</code>, gives up at the first refusal. The other, <code>naive</code>, tries again
    at once, up to {{slider "attempts"}} attempts in all.
question: Which client gets more of its calls answered?
choices:
  - text: The one that retries. Every attempt is another chance.
    why: A retry is another chance only if the provider has room for it, and this one has none.
  - text: The one that gives up, by a wide margin.
    right: true
    why: The retries use up the time in which the provider would have answered.
  - text: Neither. The limit lets the same number through.
    why: That would be true if a refusal cost the provider nothing.
finding: Instant retry hurts
explanation:
  - >-
    <code>none</code> got {{figure "none" "success"}} of its calls answered, and <code>naive</code> only
    {{figure "naive" "success"}}, though it sent {{figure "naive" "amplification"}} as many attempts.
  - >-
    A limit that has just said no will say no again a moment later, so each refused call comes straight back
    to be refused again. Those refusals keep the provider's workers busy. The attempts that it did accept wait
    behind them until the client times out, and are then retried too. In the end
    {{figure "naive" "wasted_work"}} of the provider's work went into refusals, and into answers that came too late to be used.
rule: A retry cannot make room. When the provider is short of it, wait before you try again.
try: >-
  Instant retry is not always wrong. Pick the <code>flaky</code> scenario, where failures are random and the
  provider has room to spare, and see who wins.
metrics: [success, amplification, peak, wasted_work]
replay: {from: 1.7s, to: 3.7s}
scenario: |
  duration: 8s
  deadline: 1s
  traffic:
    - {rate: 50/s}
    - {rate: 250/s, from: 2s, to: 6s, name: newsletter}
  provider:
    latency: 10ms
    network: 20ms
    workers: 2
    rejection_cost: 2ms
    limits:
      - {algorithm: token-bucket, rate: 100/s, burst: 20}
  client: {attempts: 4, timeout: 500ms}
  strategies: [none, naive]
