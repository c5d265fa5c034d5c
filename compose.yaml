# Untested: see docs/scaling.md.
x-part: &part
  build: .
  init: true
  restart: unless-stopped
  depends_on:
    db: {condition: service_healthy}
    prefect: {condition: service_healthy}
  env_file:
    - {path: "${QUALGATE_PROJECT:?the folder that holds qualgate.yaml}/.env", required: false}
  environment:
    QUALGATE_DATABASE_URL: postgresql://qualgate:${POSTGRES_PASSWORD:?}@db/qualgate
    QUALGATE_PUBLIC_URL: ${QUALGATE_PUBLIC_URL:-http://127.0.0.1:8600}
    PREFECT_API_URL: http://prefect:4200/api
    PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?}
    PREFECT_UI_URL: http://127.0.0.1:4200
  volumes: ["${QUALGATE_PROJECT}:/project:ro"]

services:
  db:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: qualgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    healthcheck: {test: pg_isready -h 127.0.0.1 -U qualgate, interval: 2s, retries: 60}
    volumes: ["db:/var/lib/postgresql/data"]

  prefect:
    build: .
    init: true
    restart: unless-stopped
    command: prefect server start --host 0.0.0.0
    environment:
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?}
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /tmp/prefect-ui
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      retries: 60
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/home/qualgate"]

  worker:
    <<: *part
    command: qualgate worker

  # It fails, and is started again, until a worker has made the work pool.
  deployments:
    <<: *part
    restart: on-failure
    working_dir: /opt/qualgate
    command: prefect --no-prompt deploy --all

  api:
    <<: *part
    command: qualgate serve --workers --host 0.0.0.0
    ports: ["127.0.0.1:8600:8600"]

volumes:
  db:
  prefect:
