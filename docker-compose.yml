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
    # Running jobs go back in the queue, for another worker or the next start.
    stop_signal: SIGQUIT
    healthcheck:
      test: [CMD, drmap, worker, --check]
      interval: 30s
      start_period: 3m

volumes:
  redis-data:
