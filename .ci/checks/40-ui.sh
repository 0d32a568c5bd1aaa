#!/usr/bin/env bash
# The web UI's types, lint and format.
set -euo pipefail
cd "$(dirname "$0")/../../ui"

npm run --silent check
