# Both stages must be of one Debian release, because the binary links to its OpenSSL.
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# Cargo goes by file times, and the cache may be newer than sources that differ from it.
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    find . -path ./target -prune -o -type f -exec touch {} + \
    && cargo build --release --locked --package thrice \
    && install --strip target/release/thrice /usr/local/bin/thrice

FROM docker.io/library/debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 thrice \
    && useradd --uid 10001 --gid 10001 --no-create-home --home-dir /data thrice \
    && install --directory --owner 10001 --group 10001 /data
COPY LICENSE /usr/share/doc/thrice/LICENSE
COPY --from=build /usr/local/bin/thrice /usr/local/bin/thrice
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /data
# A variable, so that it still holds when the command is replaced.
ENV THRICE_LISTEN=0.0.0.0:7333
EXPOSE 7333
ENTRYPOINT ["thrice"]
CMD ["serve"]
