# Checked only statically, by tests/test_containers.py. It has never been run.
# docs/operations.md says what to put in .env and reach.toml.
name: agent-reach

x-reach: &reach
  build: .
  restart: unless-stopped
  stop_grace_period: 60s # Sends in flight are let finish.
  environment:
    REACH_ADMIN_TOKEN: ${ADMIN_TOKEN:?set it in .env}
    REACH_SECURITY__SECRET_KEY: ${SECRET_KEY:?set it in .env, to 32 or more random characters}
    REACH_SERVER__PUBLIC_URL: ${PUBLIC_URL:-http://127.0.0.1:8400}
    REACH_DATABASE__URL: postgresql://reach:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/reach
    REACH_TEMPORAL__ADDRESS: temporal:7233
    REACH_TEMPORAL__UI_URL: http://127.0.0.1:8233
  volumes:
    - type: bind
      source: ./reach.toml
      target: /etc/reach/reach.toml
      read_only: true
  depends_on:
    postgres: { condition: service_healthy }
    temporal: { condition: service_healthy }

services:
  api:
    <<: *reach
    command: [api]
    ports: ["127.0.0.1:8400:8400"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8400/healthz')"]
      interval: 10s

  worker:
    <<: *reach
    command: [worker]
    deploy: { replicas: 2 }

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: reach
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, reach]
      interval: 2s
      retries: 60

  # Makes its own two databases, and the namespace `default`.
  temporal:
    image: temporalio/auto-setup:1.29.1
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: reach
      POSTGRES_PWD: ${POSTGRES_PASSWORD:?set it in .env}
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      test: [CMD, temporal, operator, namespace, describe, --namespace, default, --address, "temporal:7233"]
      interval: 3s
      retries: 60

  # It has no sign-in, and whoever can use it is an operator: keep it on loopback.
  temporal-ui:
    image: temporalio/ui:2.34.0
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ["127.0.0.1:8233:8080"]
    depends_on:
      temporal: { condition: service_healthy }

volumes:
  postgres:
