#!/usr/bin/env bash
# A release for this machine's architecture, on stand-ins for the base images. It checks its image.
set -euo pipefail
cd "$(dirname "$0")/../.."
PATH=$PWD/.tools/release/bin:$PATH

actionlint .github/workflows/release.yaml
find release -type f -executable -exec shellcheck {} +

# The stand-ins take their mirror from apt's lists, which a machine may have emptied.
flock /tmp/apt.lock apt-get update -q
# buildah prefers crun, which refuses a machine that has both versions of cgroups.
export BUILDAH_RUNTIME=runc
release/with-stand-ins make release IMAGE=registry.example/tiphys \
  PLATFORMS="linux/$(dpkg --print-architecture)"
