#!/usr/bin/env bash
# SeaweedFS, the S3 server of the artifact tests.
set -euo pipefail
cd "$(dirname "$0")/../.."

[ -x .tools/seaweedfs/bin/weed ] ||
  micromamba create -y -q -p "$PWD/.tools/seaweedfs" -c conda-forge seaweedfs
mkdir -p .tools/bin
ln -sf ../seaweedfs/bin/weed .tools/bin/weed
