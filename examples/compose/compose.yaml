# Two nodes on one Postgres, behind a proxy that authenticates clients.
#
#   export POSTGRES_PASSWORD=$(openssl rand -hex 24)
#   export USER_PASSWORD_HASH=$(docker run --rm caddy:2 caddy hash-password --plaintext PASSWORD)
#   docker compose up --build
#
# The endpoint is http://127.0.0.1:5320/mcp, with HTTP Basic authentication as `ada`.
name: mcp-durable

x-node: &node
  build:
    context: ../..
    dockerfile: Containerfile
  # Put `--upstream URL` in place of `--demo` to stand in front of a server of your own.
  command: [serve, --demo]
  environment:
    MCP_DURABLE_DATABASE_URL: postgres://postgres@postgres/postgres
    PGPASSWORD: ${POSTGRES_PASSWORD:?}
    MCP_DURABLE_AUTH_HEADER: X-Owner
    MCP_DURABLE_TRUSTED_PROXY: 172.30.53.2
  depends_on:
    postgres:
      condition: service_healthy
  restart: unless-stopped
  # Longer than --grace, so that running tools can finish.
  stop_grace_period: 30s

services:
  node-1: *node
  node-2: *node

  postgres:
    image: docker.io/library/postgres:18
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 1s
      retries: 60
    restart: unless-stopped

  proxy:
    image: docker.io/library/caddy:2
    environment:
      USER_PASSWORD_HASH: ${USER_PASSWORD_HASH:?}
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
    ports:
      - 127.0.0.1:5320:5320
    networks:
      default:
        ipv4_address: 172.30.53.2
    restart: unless-stopped

networks:
  default:
    ipam:
      config:
        # The proxy's address is outside the range that the other containers get.
        - subnet: 172.30.53.0/24
          ip_range: 172.30.53.128/25
          gateway: 172.30.53.1

volumes:
  postgres:
