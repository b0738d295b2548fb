listen: 127.0.0.1:9000
origins: [https://app.example]
drain: 20s
auth:
  jwks_url: https://idp.example/keys
  issuer: https://idp.example/
  audience: spillway
topics:
  - match: fleet.*
    policy: latest
    ttl: 10m
    public: true
    position: {lat: at.lat, lon: at.lon}
  - match: chat.*
    policy: disconnect
    window: 1024
    queue: 10000
    retain_bytes: 8MiB
    retain_age: 7d
feeds:
  - name: bikes
    topic: fleet.bikes
    url: https://bikes.example/free_bike_status.json
    interval: 10s
    records: data.bikes
    key: bike_id
limits:
  connections: 5000
  transfer_timeout: 30s
