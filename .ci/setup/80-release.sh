#!/usr/bin/env bash
# What a release is built and checked with, and what makes stand-ins for its base images.
set -euo pipefail
cd "$(dirname "$0")/../.."

# Debian's buildah wants one of two network stacks. The lab needs this one anyway.
hash buildah mmdebstrap runc skopeo 2>/dev/null || flock /tmp/apt.lock sh -c \
  'apt-get update -q && apt-get install -y -q --no-install-recommends \
    buildah containernetworking-plugins gpg mmdebstrap runc skopeo'
[ -x .tools/release/bin/syft ] ||
  micromamba create -y -q -p "$PWD/.tools/release" -c conda-forge \
    actionlint kubernetes-client=1.34 shellcheck syft
