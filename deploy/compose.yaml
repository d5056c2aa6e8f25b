# wasmpane with PostgreSQL on one machine. docs/deploying.md shows how to start it.
name: wasmpane

services:
  wasmpane:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      WASMPANE_DATABASE: postgres://wasmpane:${POSTGRES_PASSWORD:?set it to a random hex word}@postgres/wasmpane
      WASMPANE_SECRET_KEY: ${WASMPANE_SECRET_KEY:?set it to 32 or more random characters, and keep it}
      WASMPANE_TOKEN: ${WASMPANE_TOKEN:?set it to a long random word}
    # Loopback only: what faces the internet is a proxy that terminates TLS.
    ports: ["127.0.0.1:8787:8787"]
    volumes: ["cache:/data"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Longer than a call may take.
    stop_grace_period: 40s
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    # A newer major version cannot open this volume until it is upgraded with pg_upgrade.
    image: postgres:17
    environment:
      POSTGRES_USER: wasmpane
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a random hex word}
    volumes: ["database:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, wasmpane]
      interval: 2s
      retries: 30

volumes:
  cache:
  database:
