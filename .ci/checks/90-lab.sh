#!/usr/bin/env bash
# The controller on a real cluster.
set -euo pipefail
cd "$(dirname "$0")/../.."

tests/lab/run
