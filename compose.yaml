# A fleet to try on one machine: docker compose up --build --wait
# Its password and key are public, so its ports are open to this machine only.
name: thrice

x-settings: &settings
  THRICE_DB: postgres://thrice:trial@postgres:5432/thrice
  THRICE_KAFKA: kafka:19092
  THRICE_TOPIC_PREFIX: thrice

x-thrice: &thrice
  image: thrice:local
  # `migrate` builds it.
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *thrice
  restart: on-failure
  # Thrice takes up to 15 seconds to stop, and the default is 10.
  stop_grace_period: 20s
  depends_on:
    migrate: {condition: service_completed_successfully}
    topics: {condition: service_completed_successfully}
  healthcheck:
    # The image has no HTTP client.
    test:
      - CMD
      - bash
      - -c
      - >-
        exec 3<>/dev/tcp/127.0.0.1/$${THRICE_LISTEN##*:} &&
        printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3 &&
        read -r _ status _ <&3 && test "$$status" = 200
    interval: 5s
    timeout: 4s
    start_period: 60s

services:
  postgres:
    image: docker.io/library/postgres:17
    environment:
      POSTGRES_USER: thrice
      POSTGRES_PASSWORD: trial
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the image's first, temporary server does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=thrice]
      interval: 2s
      retries: 30

  kafka:
    image: docker.io/apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: FLEET://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: FLEET://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: FLEET:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: FLEET
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    # A database that outlived its topic would report a loss.
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, "--bootstrap-server=kafka:19092", --list]
      interval: 10s
      timeout: 20s
      start_period: 60s

  migrate:
    <<: *thrice
    build: .
    pull_policy: build
    command: [migrate]
    environment: *settings
    depends_on:
      postgres: {condition: service_healthy}

  topics:
    <<: *thrice
    command: [topics, create, --partitions=4]
    environment: *settings
    depends_on:
      kafka: {condition: service_healthy}

  recorder:
    <<: *service
    command: [recorder]
    environment:
      <<: *settings
      THRICE_LISTEN: 0.0.0.0:9464
      THRICE_REVIEW_KEYS: &review-keys trial

  projector:
    <<: *service
    command: [projector]
    environment:
      <<: *settings
      THRICE_LISTEN: 0.0.0.0:9464

  gateway:
    <<: *service
    command: [gateway]
    environment:
      <<: *settings
      THRICE_LISTEN: 0.0.0.0:7333
      THRICE_REVIEW_KEYS: *review-keys
    ports: ["127.0.0.1:7333:7333"]

volumes:
  postgres:
  kafka:
