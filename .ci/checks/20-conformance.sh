#!/usr/bin/env bash
# Every workflow that real Argo ran gives the same nodes, values and logs on this machine.
set -euo pipefail
cd "$(dirname "$0")/../.."
.ci/with-shared ../shared/conformance/check local --cli "$PWD/.venv/bin/tiphys" \
  --except tests/conformance/except.txt
