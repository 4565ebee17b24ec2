# The gateway alone. For an upstream that runs as a command, copy /usr/local/bin/mcp-durable into
# the image that has that command.
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --profile dist --path host/cli --root /installed

FROM docker.io/library/debian:bookworm-slim
# tini reaps the processes that an upstream orphans.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 mcp-durable
COPY --from=build /installed/bin/mcp-durable /usr/local/bin/
USER 10001
# This compiles the component into the user's cache, so that containers start at once.
RUN mcp-durable migrate --print > /dev/null
ENV MCP_DURABLE_LISTEN=0.0.0.0:5320
# A container ends with its first process, which a detached node could not outlive.
ENV MCP_DURABLE_NO_DETACH=true
EXPOSE 5320
ENTRYPOINT ["tini", "--", "mcp-durable"]
CMD ["--help"]
