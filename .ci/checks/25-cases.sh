#!/usr/bin/env bash
# Each case that shows a fault, of Argo's or once of ours, ends as its header says.
set -euo pipefail
cd "$(dirname "$0")/../.."

export PATH="$PWD/.venv/bin:$PATH"
for folder in reports faults; do
  .ci/with-shared ../shared/cases/check-reports "../shared/cases/$folder"
done
