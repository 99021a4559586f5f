# The work that simpy_model.py does in SimPy. Change both together.
name: queue
duration: 10m
deadline: 5s
traffic: [{rate: 250/s}]
provider:
  latency: {dist: exponential, mean: 10ms}
  network: 500us
  workers: 3
  queue: 15
client: {attempts: 3, base: 100ms, cap: 1s, timeout: 50ms}
strategies: [backoff+jitter]
