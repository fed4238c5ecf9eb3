#!/bin/sh
# Builds the binary after Helm has installed or updated the plugin from a clone.
set -eu
cd "$(dirname "$0")/.."

if ! command -v go >/dev/null; then
	echo "Installing unsnag from source needs Go on PATH. Run 'helm plugin uninstall unsnag', then install Go or use a release archive." >&2
	exit 1
fi
version=$(sed -n 's/^version: //p' plugin.yaml)
echo "Building unsnag $version; the first build takes a few minutes."
CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags "-s -w -X main.version=$version" -o bin/ ./cmd/unsnag
