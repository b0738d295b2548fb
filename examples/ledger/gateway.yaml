topics:
  - match: payments
    policy: wait
    durable: true
