# A cluster on one machine, to start from. See docs/cluster.md.
x-webkeep: &webkeep
  build: .
  environment:
    WEBKEEP_ARCHIVE: postgresql://webkeep@database/webkeep
    PGPASSWORD: ${DATABASE_PASSWORD:?Choose a password for the database}
    WEBKEEP_PASSWORD: ${WEBKEEP_PASSWORD:?Choose a password for the library}
  volumes: [warcs:/warcs]
  depends_on:
    database: {condition: service_healthy}

services:
  database:
    image: postgres:17
    command: [postgres, -c, max_connections=300, -c, shared_buffers=1GB]
    environment:
      POSTGRES_USER: webkeep
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?Choose a password for the database}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, webkeep]
      interval: 2s
      retries: 30
    volumes: [catalog:/var/lib/postgresql/data]
    restart: unless-stopped

  worker:
    <<: *webkeep
    command: [worker, --metrics, "0.0.0.0:9100"]
    deploy: {replicas: 3}
    shm_size: 1gb
    # Chromium's sandbox needs user namespaces, which Docker's default profile denies.
    security_opt: [seccomp=unconfined]
    stop_grace_period: 1m
    restart: unless-stopped

  library:
    <<: *webkeep
    command: [serve, --host, 0.0.0.0, --port, "8200"]
    ports: ["127.0.0.1:8200:8200"]
    restart: unless-stopped

volumes:
  catalog:
  warcs:
