#!/usr/bin/env bash
# PostgreSQL and MySQL, for the tests of the archive, the offload and database locks.
set -euo pipefail
cd "$(dirname "$0")/../.."

mkdir -p .tools/bin
if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
  flock /tmp/apt.lock sh -c 'apt-get update -q && apt-get install -y -q postgresql'
fi
[ -x .tools/mysql/bin/mysqld ] ||
  micromamba create -y -q -p "$PWD/.tools/mysql" -c conda-forge mysql-server
ln -sf ../mysql/bin/mysqld .tools/bin/mysqld
