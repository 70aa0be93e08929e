# Not built or run by this project's tests. docs/cluster.md says how it is meant to be used.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package tabherd

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates chromium-headless-shell curl fonts-liberation tini tzdata \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --system --uid 7420 --create-home --home-dir /var/lib/tabherd tabherd
COPY --from=build /source/target/release/tabherd /usr/local/bin/
USER tabherd
ENV TABHERD_HOME=/var/lib/tabherd TABHERD_KEY_STORE=file
# A container has no user namespaces for the browser's sandbox, and is reached through its published port.
RUN tabherd settings set browser.sandbox false && tabherd settings set server.allow_plain_http true
VOLUME /var/lib/tabherd
EXPOSE 7420
HEALTHCHECK CMD curl --fail --silent http://127.0.0.1:7420/healthz
# tini collects the processes that a killed browser leaves.
ENTRYPOINT ["tini", "--"]
CMD ["tabherd", "serve", "--listen", "0.0.0.0:7420"]
