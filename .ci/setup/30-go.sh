#!/usr/bin/env bash
# Go, for the launcher. Only the image and the tests need it: `pip install` never does.
set -euo pipefail
cd "$(dirname "$0")/../.."

if command -v go >/dev/null; then exit; fi
mkdir -p .tools/bin
[ -x .tools/go/bin/go ] || micromamba create -y -q -p "$PWD/.tools/go" -c conda-forge go-nocgo
for program in go gofmt; do ln -sf "../go/bin/$program" ".tools/bin/$program"; done
