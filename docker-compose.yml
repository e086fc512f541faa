name: drmap

x-drmap: &drmap
  environment: &redis-url
    DRMAP_REDIS_URL: redis://redis:6379/0
  depends_on:
    redis:
      condition: service_healthy
  init: true
  restart: unless-stopped

services:
  redis:
    image: redis:7.2-alpine
    command:
      - redis-server
      - --port
      - "6379"
      - --save
      - ""
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory
      - ${DRMAP_REDIS_MAXMEMORY:-4gb}
      - --maxmemory-policy
      - noeviction
    volumes:
      - redis-data:/data
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s
      start_period: 2m
    restart: unless-stopped

  api:
    <<: *drmap
    build: .
    command: [drmap, api, --host, 0.0.0.0, --port, "8000"]
    ports:
      - ${DRMAP_PUBLISH:-127.0.0.1}:${DRMAP_PORT:-8000}:8000
    environment:
      <<: *redis-url
      # Any address but loopback turns the API key on: `docker compose exec api drmap key`.
      DRMAP_PUBLISHED_HOST: ${DRMAP_PUBLISH:-127.0.0.1}
      DRMAP_API_KEY: ${DRMAP_API_KEY:-}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:8000/ready", trust_env=False).raise_for_status()
      interval: 10s
      start_period: 3m

  worker:
    <<: *drmap
    build:
      context: .
      args:
        EXTRAS: all
    command: [drmap, worker]
    environment:
      <<: *redis-url
      # With both set, a request that names the toorpia method sends its rows to that address.
      TOORPIA_API_URL: ${TOORPIA_API_URL:-}
      TOORPIA_API_KEY: ${TOORPIA_API_KEY:-}
      # Who is told of incidents, and the address to which the messages link.
      DRMAP_DESTINATIONS: ${DRMAP_DESTINATIONS:-}
      DRMAP_PUBLIC_URL: ${DRMAP_PUBLIC_URL:-}
    # Running jobs go back in the queue, for another worker or the next start.
    stop_signal: SIGQUIT
    healthcheck:
      test: [CMD, drmap, worker, --check]
      interval: 30s
      start_period: 3m

  # These two start with `docker compose --profile mqtt up`.
  mosquitto:
    profiles: [mqtt]
    image: eclipse-mosquitto:2
    command: [mosquitto, -c, /mosquitto/config/drmap.conf]
    configs:
      - source: mosquitto
        target: /mosquitto/config/drmap.conf
    # It asks for no password, so it stays on loopback whatever the gateway's address is.
    ports:
      - 127.0.0.1:${DRMAP_MQTT_PORT:-1883}:1883
    volumes:
      - mosquitto-data:/mosquitto/data
    restart: unless-stopped

  mqtt:
    <<: *drmap
    profiles: [mqtt]
    build: .
    command: [drmap, mqtt, --state, mqtt.sqlite]
    depends_on: [api, mosquitto]
    environment:
      DRMAP_URL: http://api:8000
      DRMAP_API_KEY: ${DRMAP_MQTT_API_KEY:-}
      DRMAP_MQTT_BROKER: ${DRMAP_MQTT_BROKER:-mqtt://mosquitto:1883}
      DRMAP_MQTT_PASSWORD: ${DRMAP_MQTT_PASSWORD:-}
      DRMAP_MQTT_TOPIC: plant/{monitor} plant/{monitor}/{tag}
      DRMAP_MQTT_PUBLISH: drmap/{monitor}/incidents
      DRMAP_MQTT_EVERY: ${DRMAP_MQTT_EVERY:-}
      DRMAP_MQTT_MAX_AGE: ${DRMAP_MQTT_MAX_AGE:-}
      DRMAP_MQTT_GRACE: ${DRMAP_MQTT_GRACE:-}
    volumes:
      - mqtt-state:/home/drmap

configs:
  mosquitto:
    # By default the broker keeps only 1,000 messages for a bridge that is away, and none on disk.
    content: |
      listener 1883 0.0.0.0
      allow_anonymous true
      max_queued_messages 1000000
      persistence true
      persistence_location /mosquitto/data/
      autosave_interval 1

volumes:
  redis-data:
  mosquitto-data:
  mqtt-state:
