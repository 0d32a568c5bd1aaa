#!/usr/bin/env bash
# jq and curl, for the scripts of ../shared/cases.
set -euo pipefail

if ! command -v jq >/dev/null || ! command -v curl >/dev/null; then
  flock /tmp/apt.lock sh -c 'apt-get update -q && apt-get install -y -q jq curl'
fi
