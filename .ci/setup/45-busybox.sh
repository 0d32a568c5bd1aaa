#!/usr/bin/env bash
# BusyBox, which the container runner's probes and removals are tested with.
set -euo pipefail

if ! command -v busybox >/dev/null; then
  flock /tmp/apt.lock sh -c 'apt-get update -q && apt-get install -y -q busybox'
fi
