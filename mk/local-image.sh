#!/bin/sh
# Builds the Dockerfile with buildah and no registry: local-image.sh [ARGUMENTS OF buildah build]
# The builder image holds only a shell and the CA certificates. The installed Go and its caches are mounted into it.
set -eu
cd "$(dirname "$0")/.."
builder=localhost/unsnag-builder
stage=$(mktemp -d)
container=$(buildah from scratch)
trap 'rm -rf "$stage"; buildah rm "$container" >/dev/null' EXIT

mkdir -p "$stage/bin" "$stage/etc/ssl/certs"
mkdir -m 1777 "$stage/tmp"
cp /etc/ssl/certs/ca-certificates.crt "$stage/etc/ssl/certs/"
for program in /bin/sh "$(command -v mkdir)" "$(command -v install)" "$(command -v ln)"; do
	cp "$program" "$stage/bin/"
	ldd "$program" | grep -o '/[^ ]*' | xargs cp --parents -t "$stage"
done
buildah copy --quiet "$container" "$stage" /
buildah config --env PATH=/usr/local/go/bin:/bin "$container"
buildah commit --quiet "$container" "$builder" >/dev/null

# Fetching the modules out here lets the build run with the proxy off.
go list -deps ./cmd/unsnag >/dev/null
mkdir -p "$(go env GOCACHE)"
buildah build --pull-never --network host \
	--build-arg BUILDER="$builder" --build-arg GOPROXY=off \
	--volume "$(go env GOROOT):/usr/local/go:ro" \
	--volume "$(go env GOCACHE):/host/build" --build-arg GOCACHE=/host/build \
	--volume "$(go env GOMODCACHE):/host/modules:ro" --build-arg GOMODCACHE=/host/modules \
	"$@" .
