# A trial on one machine, which Telegraf watches. See docs/deploy.md.
name: driftline

x-confined: &confined
  # A process that runs as PID 1 ignores SIGTERM until it has set a handler.
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-driftline: &driftline
  <<: *confined
  build: .
  depends_on:
    kafka:
      condition: service_healthy

x-settings: &settings
  DRIFTLINE_BROKER: kafka:19092

x-check: &check
  interval: 10s
  timeout: 10s
  start_period: 5m
  start_interval: 2s

services:
  kafka:
    image: apache/kafka:4.3.1
    ports:
      # Loopback only: this broker asks for no password.
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      # A client goes on to the address that its listener advertises, so the host needs its own.
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 30s
      timeout: 20s
      start_period: 60s
      start_interval: 2s
    restart: unless-stopped

  worker:
    <<: *driftline
    command: [worker]
    environment:
      <<: *settings
      DRIFTLINE_INPUT: ${DRIFTLINE_INPUT:-telemetry}
      DRIFTLINE_HEALTH_HOST: 0.0.0.0
      DRIFTLINE_HEALTH_PORT: 8471
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8471/readyz')"]
    deploy:
      replicas: 2
    stop_grace_period: 30s

  rebuild:
    <<: *driftline
    command: [rebuild, --every, 1h]
    environment: *settings
    depends_on:
      worker:  # which creates the topics
        condition: service_healthy

  web:
    <<: *driftline
    # Unless DRIFTLINE_TOKEN is set, each start makes a token: docker compose exec web cat /tmp/token
    entrypoint: [with-kernels, sh, -ec]
    command:
      - |
        echo "$${DRIFTLINE_TOKEN:-$$(python -c 'import secrets; print(secrets.token_hex(16))')}" >/tmp/token
        exec driftline web --token-file /tmp/token
    environment:
      <<: *settings
      DRIFTLINE_HOST: 0.0.0.0
      DRIFTLINE_PORT: 8470
      DRIFTLINE_TOKEN: ${DRIFTLINE_TOKEN:-}
    ports:
      - 127.0.0.1:8470:8470
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8470/healthz')"]

  telegraf:
    <<: *confined
    image: telegraf:1.36-alpine
    user: "65534:65534"
    entrypoint: [telegraf, --config, /etc/telegraf/telegraf.conf]
    environment:
      <<: *settings
      DRIFTLINE_INPUT: ${DRIFTLINE_INPUT:-telemetry}
    volumes:
      - ./monitoring/telegraf.conf:/etc/telegraf/telegraf.conf:ro
    depends_on:
      kafka:
        condition: service_healthy

volumes:
  kafka:
