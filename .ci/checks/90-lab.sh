#!/usr/bin/env bash
# The controller on a real cluster, in the image that 80-release.sh has built.
set -euo pipefail
cd "$(dirname "$0")/../.."

TIPHYS_LAB_IMAGE=dist/tiphys-$(release/version).oci.tar tests/lab/run
