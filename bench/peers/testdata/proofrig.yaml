version: 1
services:
  db: {use: postgres, migrations: migrations, seed: [proof/seed/accounts.sql, proof/seed/orders.sql]}
  queue: {use: redis}
  mail: {use: mail}
  api:
    run: [bin/api]
    port: 8080
    ready: {http: /healthz}
    env:
      DATABASE_URL: ${{ services.db.url }}
      REDIS_URL: ${{ services.queue.url }}
  worker:
    run: [bin/worker]
    ready: {log: consuming}
    env:
      DATABASE_URL: ${{ services.db.url }}
      REDIS_URL: ${{ services.queue.url }}
      SMTP_ADDRESS: ${{ services.mail.host }}:${{ services.mail.port }}
users:
  enterprise: {basic: {user: enterprise, password: test}}
