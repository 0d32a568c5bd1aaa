#!/usr/bin/env bash
# The launcher's format, lint and tests, and that it builds for both of the image's architectures.
set -euo pipefail
cd "$(dirname "$0")/../../launcher"
export CGO_ENABLED=0

unformatted=$(gofmt -l .)
[ -z "$unformatted" ] || { echo "Run gofmt -w on: $unformatted" >&2; exit 1; }
go vet ./...
go test ./...
for architecture in amd64 arm64; do GOARCH=$architecture go build -o /dev/null .; done
