#!/usr/bin/env bash
# Chromium, Firefox with its driver, and Node, for the web UI's tests and checks.
set -euo pipefail
cd "$(dirname "$0")/../.."

if ! command -v chromium >/dev/null || ! command -v firefox-esr >/dev/null; then
  flock /tmp/apt.lock sh -c 'apt-get update -q &&
    apt-get install -y -q --no-install-recommends chromium firefox-esr fonts-dejavu-core'
fi
if [ ! -x .tools/bin/geckodriver ]; then
  micromamba create -y -q -p "$PWD/.tools/geckodriver" -c conda-forge geckodriver
  ln -sf ../geckodriver/bin/geckodriver .tools/bin/geckodriver
fi
if ! command -v npm >/dev/null; then
  [ -x .tools/node/bin/npm ] || micromamba create -y -q -p "$PWD/.tools/node" -c conda-forge nodejs
  for program in node npm; do ln -sf "../node/bin/$program" ".tools/bin/$program"; done
fi
[ ui/node_modules/.package-lock.json -nt ui/package-lock.json ] || (cd ui && npm ci --ignore-scripts)
