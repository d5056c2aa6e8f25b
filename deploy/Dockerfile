# From the root of the checkout: docker build --file deploy/Dockerfile --tag wasmpane .

FROM rust:1.100-trixie AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked && cp target/release/wasmpane /usr/local/bin/

FROM debian:trixie-slim
# Certificates are for apps' HTTPS, and curl is for the health check.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 65532 --group 65532 --mode 700 /data \
    && mkdir /apps
COPY --from=build /usr/local/bin/wasmpane /usr/local/bin/
USER 65532:65532
ENV WASMPANE_DATA_DIR=/data WASMPANE_LOG_FORMAT=json
VOLUME /data
EXPOSE 8787
HEALTHCHECK --interval=10s --start-period=2m CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8787/readyz"]
ENTRYPOINT ["wasmpane"]
CMD ["serve", "/apps", "--listen", "0.0.0.0:8787"]
