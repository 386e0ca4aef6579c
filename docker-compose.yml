# Kafka and one worker, for trials. Send records to the topic `telemetry` at localhost:9092.
name: driftline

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
    build: .
    image: driftline:0.1.0
    pull_policy: build
    command: [worker]
    environment:
      DRIFTLINE_BROKER: kafka:19092
      DRIFTLINE_INPUT: ${DRIFTLINE_INPUT:-telemetry}
    depends_on:
      kafka:
        condition: service_healthy
    # A process that runs as PID 1 ignores SIGTERM until it has set a handler.
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

volumes:
  kafka:
