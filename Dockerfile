# Any image with Go, a shell and CA certificates will do. mk/local-image.sh makes one from the installed Go.
ARG BUILDER=golang:1.26

FROM --platform=$BUILDPLATFORM ${BUILDER} AS build
ARG TARGETOS
ARG TARGETARCH
ARG VERSION=dev
ARG GOPROXY
ARG GOCACHE=/cache/build
ARG GOMODCACHE=/cache/modules
WORKDIR /src
COPY . .
RUN --mount=type=cache,id=unsnag-go,target=/cache \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH GOTOOLCHAIN=auto \
    go build -trimpath -buildvcs=false -ldflags "-s -w -X main.version=$VERSION" -o /out/usr/local/bin/unsnag ./cmd/unsnag \
    && ln -s unsnag /out/usr/local/bin/unsnag-helm \
    && mkdir -p /out/etc/ssl/certs /out/licenses \
    && mkdir -m 1777 /out/tmp \
    && install -m 644 /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ \
    && install -m 644 LICENSE /out/licenses/

FROM scratch
ARG VERSION=dev
ARG REVISION
ARG SOURCE
LABEL org.opencontainers.image.title="unsnag" \
      org.opencontainers.image.description="Rehearses a Helm upgrade and repairs what would make it fail" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="$VERSION" \
      org.opencontainers.image.revision="$REVISION" \
      org.opencontainers.image.source="$SOURCE"
COPY --from=build /out/ /
# Helm keeps its caches under HOME, and only /tmp is writable.
ENV PATH=/usr/local/bin HOME=/tmp UNSNAG_OUTPUT=none UNSNAG_LOG_FORMAT=json
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/unsnag"]
CMD ["fix"]
