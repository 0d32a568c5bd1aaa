#!/usr/bin/env bash
# A real OpenID Connect provider, for the tests of single sign-on. 70-browser.sh brings Node.
set -euo pipefail
cd "$(dirname "$0")/../.."

export PATH="$PWD/.tools/bin:$PATH"
[ -d .tools/oidc/node_modules/oidc-provider ] ||
  npm install --prefix .tools/oidc --ignore-scripts --no-audit --no-fund oidc-provider@8
