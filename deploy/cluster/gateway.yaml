# Every gateway of a cluster needs the same rules and feeds.
topics:
  - match: payments
    policy: wait
    durable: true
  - match: fleet.*
    policy: latest
  - match: "*"
    policy: disconnect
