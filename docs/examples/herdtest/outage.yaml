name: outage
about: A 20 s outage whose every 503 says when it will end.
duration: 90s
deadline: 60s
traffic:
  - {rate: 50/s}
provider:
  faults:
    - {kind: outage, from: 10s, to: 30s, retry_after: computed}
