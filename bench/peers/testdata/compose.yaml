# Seeded data in memory, no pulls, and no grace when stopping. It goes with checked.yaml or polled.yaml.
x-fast: &fast {image: "${IMAGE}", pull_policy: never, stop_signal: SIGKILL, user: nobody}
x-shop: &shop
  <<: *fast
  environment: [DATABASE_URL, REDIS_URL, SMTP_ADDRESS]
services:
  db: {<<: *fast, command: [seeded-postgres], tmpfs: ["/data:mode=1777"]}
  queue: {<<: *fast, command: [redis-server, --save, "", --protected-mode, "no"], ports: ["127.0.0.1:6379:6379"]}
  api: {<<: *shop, command: [api], ports: ["127.0.0.1:8080:8080"]}
  worker: {<<: *shop, command: [worker]}
