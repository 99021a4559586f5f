"""The scenario in queue.yaml as a SimPy model. It prints its totals as JSON."""

import json
import random
import statistics
from collections import Counter

import simpy

DURATION, DEADLINE, RATE = 600, 5, 250
SERVICE, NETWORK, WORKERS, QUEUE = 0.010, 0.0005, 3, 15
ATTEMPTS, BASE, CAP, TIMEOUT = 3, 0.1, 1, 0.05

random.seed(1)
env = simpy.Environment()
workers = simpy.Resource(env, WORKERS)
timeline = {kind: Counter() for kind in ("calls", "attempts", "ok", "failed")}
latencies = []


def record(kind):
    timeline[kind][int(env.now * 10)] += 1


def attempt():
    """Returns the status. The work goes on after its client has timed out."""
    yield env.timeout(NETWORK)
    status = 503
    if len(workers.queue) < QUEUE:
        with workers.request() as turn:
            yield turn
            yield env.timeout(random.expovariate(1 / SERVICE))
        status = 200
    yield env.timeout(NETWORK)
    return status


def call():
    start = env.now
    record("calls")
    for n in range(ATTEMPTS):
        if n:
            yield env.timeout(random.uniform(0, min(CAP, BASE * 2 ** (n - 1))))
        record("attempts")
        reply = env.process(attempt())
        yield reply | env.timeout(TIMEOUT)
        if reply.triggered and reply.value == 200:
            record("ok")
            latencies.append(env.now - start)
            return
    record("failed")


def arrivals():
    while env.now < DURATION:
        env.process(call())
        yield env.timeout(random.expovariate(RATE))


env.process(arrivals())
env.run(until=DURATION + DEADLINE)
totals = {kind: sum(counts.values()) for kind, counts in timeline.items()}
print(json.dumps({**totals, "p50": statistics.median(latencies)}))
