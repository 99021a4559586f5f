name: outage
duration: 8s
deadline: 2s

traffic:
  - {rate: 80/s}

provider:
  latency: 20ms
  faults:
    - {kind: outage, from: 2s, to: 5s}
