# A small fleet on one machine. docs/operations.md has the commands, and says how to generate the secrets.
name: weir

x-weir: &weir
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  stop_grace_period: 45s

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 3
  start_period: 2m

x-nats: &nats
  WEIR_NATS: nats://nats:4222
  WEIR_NATS_TOKEN: ${WEIR_NATS_TOKEN:?see docs/operations.md}

x-backends: &backends
  <<: *nats
  WEIR_CLICKHOUSE: clickhouse://weir:${CLICKHOUSE_PASSWORD:?see docs/operations.md}@clickhouse:9000/weir
  WEIR_ADMIN_TOKEN: ${WEIR_ADMIN_TOKEN:?see docs/operations.md}
  WEIR_READ_TOKEN: ${WEIR_READ_TOKEN:-}

x-enforcer: &enforcer
  <<: *weir
  command: [enforcer, --data, /data/enforcer, --listen, "0.0.0.0:8080", --api, "0.0.0.0:8081", --upstream, "http://upstream:3000"]
  environment:
    <<: *nats
    WEIR_CHECK_TOKEN: ${WEIR_CHECK_TOKEN:?see docs/operations.md}
  healthcheck:
    <<: *health
    test: [CMD, enforcer, --probe, "http://127.0.0.1:8081/readyz"]
  depends_on:
    policy: {condition: service_completed_successfully}
    upstream: {condition: service_healthy}

services:
  nats:
    image: nats:2.15-alpine
    command: [nats-server, --config, /etc/nats/weir.conf]
    environment:
      # NATS parses the value, and without the inner quotes would take a token such as 12e4 for a number.
      NATS_TOKEN: '"${WEIR_NATS_TOKEN:?see docs/operations.md}"'
    volumes:
      - ./deploy/compose/nats.conf:/etc/nats/weir.conf:ro
      - nats:/data
    restart: unless-stopped
    stop_grace_period: 45s
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]

  clickhouse:
    image: clickhouse/clickhouse-server:26.7
    environment:
      CLICKHOUSE_USER: weir
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?see docs/operations.md}
    volumes: [clickhouse:/var/lib/clickhouse]
    ulimits:
      nofile: 262144
    restart: unless-stopped
    stop_grace_period: 45s
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8123/ping"]

  # The client reads WEIR_API too, so `docker compose exec ingest weir ...` needs no flags. The same goes for query.
  ingest:
    <<: *weir
    command: [ingest]
    environment:
      <<: *backends
      WEIR_API: 0.0.0.0:8082
    ports: ["127.0.0.1:8082:8082"]
    healthcheck:
      <<: *health
      test: [CMD, ingest, --probe, "http://127.0.0.1:8082/readyz"]
    depends_on:
      nats: {condition: service_healthy}
      clickhouse: {condition: service_healthy}

  query:
    <<: *weir
    command: [query]
    environment:
      <<: *backends
      WEIR_API: 0.0.0.0:8083
    ports: ["127.0.0.1:8083:8083"]
    healthcheck:
      <<: *health
      test: [CMD, query, --probe, "http://127.0.0.1:8083/readyz"]
    depends_on:
      ingest: {condition: service_healthy}

  # Runs at each `docker compose up`, and replaces a policy that came through the API.
  policy:
    <<: *weir
    command: [weir, policy, apply, /etc/weir/policy.yaml]
    environment:
      WEIR_API: ingest:8082
      WEIR_ADMIN_TOKEN: ${WEIR_ADMIN_TOKEN:?see docs/operations.md}
    volumes: [./deploy/compose/policy.yaml:/etc/weir/policy.yaml:ro]
    restart: "no"
    depends_on:
      ingest: {condition: service_healthy}

  enforcer-1:
    <<: *enforcer
    volumes: [enforcer-1:/data]
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:8081:8081"]

  enforcer-2:
    <<: *enforcer
    volumes: [enforcer-2:/data]
    ports: ["127.0.0.1:8180:8080", "127.0.0.1:8181:8081"]

  upstream:
    image: caddy:2.11-alpine
    command: [caddy, respond, --listen, ":3000", --body, Hello from the demo upstream]
    restart: unless-stopped
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/"]

volumes:
  nats:
  clickhouse:
  enforcer-1:
  enforcer-2:
