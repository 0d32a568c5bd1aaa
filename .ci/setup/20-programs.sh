#!/usr/bin/env bash
# jq and curl, for the scripts of ../shared/cases, and mkfs.ext4, for the test of a power cut.
set -euo pipefail

hash jq curl mkfs.ext4 2>/dev/null ||
  flock /tmp/apt.lock sh -c 'apt-get update -q && apt-get install -y -q jq curl e2fsprogs'
