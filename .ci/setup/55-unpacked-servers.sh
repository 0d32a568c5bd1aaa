#!/usr/bin/env bash
# MariaDB and PgBouncer for the SQL tests, and a registry for the look-up of entrypoints.
# Their packages are only unpacked: installed, they would start services, and put a second `mysqld`
# on PATH.
set -euo pipefail
cd "$(dirname "$0")/../.."

mkdir -p .tools/bin
if [ ! -d .tools/debian ]; then
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  (
    flock 9
    cd "$work"
    apt-get update -q
    apt-get install -y -q --no-install-recommends \
      libaio1 libc-ares2 libevent-2.1-7 libnuma1 libpcre2-8-0 liburing2
    apt-get download -q -o APT::Sandbox::User=root \
      docker-registry mariadb-client-core mariadb-server mariadb-server-core pgbouncer
    for package in *.deb; do dpkg-deb --extract "$package" root; done
  ) 9>>/tmp/apt.lock
  mv "$work/root" .tools/debian
fi
for program in bin/docker-registry sbin/mariadbd sbin/pgbouncer; do
  ln -sf "../debian/usr/$program" .tools/bin/
done
