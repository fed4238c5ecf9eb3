#!/bin/sh
# Packs a binary as the two Helm plugins: archives.sh BINARY VERSION OS-ARCH FOLDER
# Helm 4 takes a plugin's name from what precedes the version in the file name, and expects a folder of that name inside.
set -eu
binary=$1 version=$2 platform=$3 folder=$4
root=$(dirname "$0")/..
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

pack() {
	name=$1 manifest=$2
	mkdir -p "$stage/$name/bin" "$folder"
	cp "$binary" "$stage/$name/bin/unsnag"
	# Helm refuses a plugin's archive that holds a symbolic link.
	install -m 755 "$root/plugins/unsnag-helm" "$stage/$name/bin/"
	cp "$root/LICENSE" "$stage/$name/"
	sed -e '/^# A clone builds/,$d' -e "s/^version: .*/version: $version/" "$manifest" >"$stage/$name/plugin.yaml"
	chmod -R u=rwX,go=rX "$stage/$name"
	tar -C "$stage" --owner=0 --group=0 --numeric-owner -czf "$folder/$name-$version-$platform.tgz" "$name"
}

pack unsnag "$root/plugin.yaml"
pack unsnag-post-render "$root/plugins/unsnag-post-render/plugin.yaml"
