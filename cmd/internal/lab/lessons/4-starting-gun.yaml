title: Retry-After
about: The provider says when to come back. Should you do just as it says?
situation:
  - >-
    There is no burst today. Calls arrive at a steady {{slider "rate"}}, far below the limit of {{slider "limit"}}.
    Then the provider goes down for {{slider "outage"}} of maintenance. It does so politely: each <code>503</code> has a
    <code>Retry-After</code> header that gives the very moment when it will be back.
  - >-
    <code>exact</code> comes back at that moment. <code>ignore</code> takes no notice, and uses its own backoff with
    jitter. <code>then-jitter</code> waits as told, and then for a random time of up to {{slider "base"}} more.
question: Which client loses the most calls?
choices:
  - text: <code>exact</code>, which does just as it is told.
    right: true
    why: Everyone was told the same moment.
  - text: <code>ignore</code>, which retries while the provider is down.
    why: It wastes attempts and loses some calls, but at least it never forms a crowd.
  - text: <code>then-jitter</code>, which stays away the longest.
    why: The extra wait is short, and it is what lets the calls in.
finding: Retry-After is a starting gun
explanation:
  - >-
    <code>exact</code> answered {{figure "exact" "success"}} of its calls. They arrived one by one, but the header held
    them all at one line and let them go together. Retries reached {{figure "exact" "retry_peak"}} in the provider's first
    moment back. The limit refused most of them and named a new time, which fired the gun again.
  - >-
    Ignoring the header is no cure. <code>ignore</code> sent {{figure "ignore" "early_retries"}} retries a run before it
    was asked to, and answered {{figure "ignore" "success"}}. <code>then-jitter</code> sent {{figure "then-jitter" "early_retries"}}
    early, peaked at {{figure "then-jitter" "retry_peak"}}, and answered {{figure "then-jitter" "success"}}.
rule: Retry-After means “not before”. Wait that long, and then add jitter.
try: Lengthen the <em>Outage</em> to gather a bigger herd. How much <em>Base wait</em> does <code>then-jitter</code> need to spread it?
metrics: [success, amplification, retry_peak, early_retries]
replay: {from: 1s, to: 12s}
scenario: |
  duration: 14s
  traffic:
    - {rate: 60/s}
  provider:
    limits:
      - {algorithm: token-bucket, rate: 200/s, burst: 30}
    faults:
      - {kind: outage, from: 2s, to: 8s, retry_after: {wait: computed, form: date}}
  strategies:
    - name: exact
      layers:
        - retry: {base: 2s, jitter: none, retry_after: replace}
    - name: ignore
      layers:
        - retry: {base: 2s, retry_after: ignore}
    - name: then-jitter
      layers:
        - retry: {base: 2s, retry_after: respect}
