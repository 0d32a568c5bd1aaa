#!/usr/bin/env bash
# Argo's own CLI and Helm, for the tests of the controller and of deploy/.
set -euo pipefail
cd "$(dirname "$0")/../.."

mkdir -p .tools/bin
[ -x .tools/cluster-clients/bin/helm ] ||
  micromamba create -y -q -p "$PWD/.tools/cluster-clients" -c conda-forge argo-cli kubernetes-helm
for program in argo helm; do ln -sf "../cluster-clients/bin/$program" ".tools/bin/$program"; done
