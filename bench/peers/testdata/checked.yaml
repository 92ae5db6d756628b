# Compose itself says when the stack is ready, from checks every 100 ms.
x-often: &often {interval: 100ms, timeout: 3s, retries: 600}
x-stores: &stores {db: {condition: service_healthy}, queue: {condition: service_healthy}}
services:
  db:
    healthcheck: {<<: *often, test: [CMD, pg_isready, -h, 127.0.0.1]}
  queue:
    healthcheck: {<<: *often, test: [CMD, redis-cli, ping]}
  api:
    depends_on: *stores
    healthcheck: {<<: *often, test: [CMD, wget, -qO-, "http://127.0.0.1:8080/healthz"]}
  worker:
    depends_on: *stores
