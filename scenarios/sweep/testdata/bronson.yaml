# The example in section 2.1 of Bronson, Aghayev, Charapko and Zhu, "Metastable
# Failures in Distributed Systems" (HotOS 2021), which is stable below 150/s: a
# database that serves 300/s, one retry after 1 s, and a 10 s outage. The paper
# names no queue model; this has even arrivals and one server.
name: bronson
duration: 300s
deadline: 2s
traffic:
  - {rate: 280/s, pacing: even}
provider:
  workers: 1
  latency: 3333333ns
  faults:
    - {kind: stall, from: 30s, to: 40s}
client: {attempts: 2, timeout: 1s}
strategies: [naive]
