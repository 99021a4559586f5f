title: Lost responses
about: A write gets no answer. Is it safe to send it again?
situation:
  - >-
    These calls are writes: each one creates an account. The provider does the work every time, but
    {{setting "provider.faults.0.share"}} of its responses are lost on the way back. The client sees only a broken
    connection, and cannot tell whether the account was made.
  - >-
    The provider supports <em>idempotency keys</em>: if it has seen a write's key before, it repeats its first answer and
    does nothing more. <code>none</code> gives up. <code>no-key</code> just retries. <code>key-per-attempt</code> puts a new
    key on every request that it sends. <code>key-per-call</code> makes one key, and sends it with each attempt.
question: Which of the retrying clients create duplicate accounts?
choices:
  - text: None of them, since they retry only what failed.
    why: The response failed. The write had already taken effect.
  - text: Both <code>no-key</code> and <code>key-per-attempt</code>.
    right: true
    why: A key helps only if the retry carries the same one.
  - text: Only <code>no-key</code>.
    why: A key that the provider has never seen looks like a new write.
finding: No answer does not mean no effect
explanation:
  - >-
    By success alone the three retrying clients look alike, at {{figure "no-key" "success"}}. But in an average run <code>no-key</code> made
    {{figure "no-key" "duplicates"}} duplicate accounts and <code>key-per-attempt</code> made
    {{figure "key-per-attempt" "duplicates"}}, with no error to show for it. <code>key-per-call</code> made
    {{figure "key-per-call" "duplicates"}}. In the replay a ring marks each duplicate.
  - >-
    Giving up is not safe either. <code>none</code> reports {{figure "none" "success"}}, so it told the other users that their
    sign-up had failed, when each of them has an account.
rule: Make the idempotency key once for each call, outside the retry loop.
try: Open <em>Edit the scenario</em>. The two keyed strategies have the same layers, and differ only in their order.
metrics: [duplicates, success, amplification]
chart: none
replay: {from: 0s, to: 2.4s}
scenario: |
  duration: 30s
  deadline: 5s
  traffic:
    - {rate: 10/s, pacing: even, writes: 100%}
  provider:
    latency: 100ms
    faults:
      - {kind: lost-response, share: 20%}
  strategies:
    - none
    - name: no-key
      layers:
        - retry: {base: 600ms, jitter: equal, writes: always}
    - name: key-per-attempt
      layers:
        - retry: {base: 600ms, jitter: equal, writes: always}
        - idempotency
    - name: key-per-call
      layers:
        - idempotency
        - retry: {base: 600ms, jitter: equal, writes: always}
