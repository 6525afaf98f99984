# docker build -t tocsin .
# docker run --rm tocsin run /usr/share/doc/tocsin/examples/demo/ssh-guard.toml
# Like the package, it has no Parquet or Delta: docs/install.md says how to add them.
ARG DEBIAN=13

FROM debian:${DEBIAN}-slim AS build
COPY . /src
RUN /src/tools/dev package

FROM debian:${DEBIAN}-slim
# The slim image leaves out /usr/share/doc, where the demo is. The user's id is fixed, since volumes outlive images.
RUN --mount=type=bind,from=build,source=/src/build-package,target=/mnt \
    useradd --uid 10001 --user-group --home-dir /var/lib/tocsin --shell /usr/sbin/nologin tocsin \
    && install -d -o tocsin -g tocsin /var/lib/tocsin \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        -o 'Dpkg::Options::=--path-include=/usr/share/doc/tocsin/*' \
        systemd-standalone-sysusers ca-certificates /mnt/tocsin_*.deb \
    && rm -rf /var/lib/apt/lists/*
USER 10001:10001
WORKDIR /var/lib/tocsin
ENV STATE_DIRECTORY=/var/lib/tocsin
ENTRYPOINT ["tocsin"]
CMD ["--help"]
