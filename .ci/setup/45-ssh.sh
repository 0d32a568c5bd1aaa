#!/usr/bin/env bash
# ssh, and what lets it run as a user that /etc/passwd lacks, for the tests of git artifacts.
set -euo pipefail

if ! command -v ssh >/dev/null || ! compgen -G '/usr/lib/*/libnss_wrapper.so' >/dev/null; then
  flock /tmp/apt.lock sh -c \
    'apt-get update -q && apt-get install -y -q --no-install-recommends libnss-wrapper openssh-client'
fi
