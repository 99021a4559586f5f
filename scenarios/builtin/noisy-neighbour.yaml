# Two tenants share one provider's workers. Ours has a spike; the other goes on
# as ever and never retries. Each of our retries is one more attempt that the
# other tenant must compete with for a place in the queue.
name: noisy-neighbour
about: Retries win a busy provider's capacity at another tenant's expense.
duration: 20s
deadline: 3s

traffic:
  - {rate: 50/s}
  - {rate: 250/s, from: 4s, to: 14s}
  - {name: billing, rate: 40/s, bystander: none}

provider:
  latency: {dist: exponential, mean: 40ms}
  workers: 10                 # 250/s
  queue: 10

client: {attempts: 5, base: 200ms, cap: 1s, timeout: 1s}

strategies: [none, naive, backoff+jitter, budget]
