title: Retries in layers
about: The app retries, and so do its SDK and its proxy.
situation:
  - >-
    Your app calls an SDK, and the SDK goes through a proxy. Each was set up by a different team, and each team chose
    well: {{slider "attempts"}} attempts, with backoff and jitter. None knows that the others retry.
  - >-
    The provider goes down for {{slider "outage"}}. <code>one-layer</code> retries in one place, and
    <code>three-layers</code> in all three. <code>three-budgets</code> does too, but each of its layers keeps its retries to a
    tenth of the calls that it sees.
question: While the provider is down, how many attempts does one call of <code>three-layers</code> make?
choices:
  - text: Three.
    why: Each layer counts only its own attempts.
  - text: Nine.
    why: Nine is what two layers make. The counts multiply; they do not add.
  - text: Twenty-seven.
    right: true
    why: Each of the app's three is three in the SDK, and each of those is three in the proxy.
finding: Layers multiply
explanation:
  - >-
    Calls that arrived early in the outage made {{during "three-layers" "amplification" "2s" "4s"}} the load, against
    {{during "one-layer" "amplification" "2s" "4s"}} with one layer. To the app, everything that the SDK tried is a single
    failure, so it starts the SDK afresh, and the SDK does the same to the proxy. A steady {{slider "rate"}} of calls peaked at
    {{figure "three-layers" "peak"}} of attempts, at just the time when the provider could least bear it.
  - >-
    On a good day the three clients send exactly the same, so no ordinary test shows this. The extra attempts did outlast some
    of the outage, for a success of {{figure "three-layers" "success"}} against {{figure "one-layer" "success"}}, but one layer
    with longer waits would do that too. With a budget in each layer, the load over the run was
    {{figure "three-budgets" "amplification"}} in place of {{figure "three-layers" "amplification"}}.
rule: Retry in one layer. Where you cannot be sure of that, give every layer a budget.
try: Raise <em>Attempts</em> by one and watch the load. Then put it back, and raise <em>Base wait</em> until <code>one-layer</code> outlasts the outage.
metrics: [amplification, peak, success]
replay: {from: 1s, to: 10s}
scenario: |
  duration: 12s
  traffic:
    - {rate: 20/s}
  provider:
    faults:
      - {kind: outage, from: 2s, to: 8s}
  strategies:
    - name: one-layer
      layers:
        - retry: {attempts: 3, base: 100ms}
    - name: three-layers
      layers:
        - retry: {attempts: 3, base: 100ms}   # the app
        - retry: {attempts: 3, base: 100ms}   # the SDK
        - retry: {attempts: 3, base: 100ms}   # the proxy
    - name: three-budgets
      layers:
        - retry: {attempts: 3, base: 100ms, budget: 10%}
        - retry: {attempts: 3, base: 100ms, budget: 10%}
        - retry: {attempts: 3, base: 100ms, budget: 10%}
