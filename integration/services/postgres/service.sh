# Debian's PostgreSQL, as a private instance with TLS. Its database and its superuser are both named howdah.
# shellcheck shell=bash

# shellcheck source=integration/services/databases.sh
source "${root:?}/integration/services/databases.sh"

postgres_programs() {
  local initdb
  initdb=$(compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -n 1) && dirname "$initdb"
}

fetch_postgres() {
  command -v openssl >/dev/null || install_packages openssl >&2
  ! postgres_programs >/dev/null || return 0
  # The server's package would otherwise make a cluster of the system's, and start it.
  local as_root=(env) setting=/etc/postgresql-common/createcluster.d/howdah-testbed.conf installed=0
  ((EUID == 0)) || as_root=(sudo)
  install_packages postgresql-common >&2
  "${as_root[@]}" install -D -m 644 /dev/stdin $setting <<<'create_main_cluster = false'
  install_packages postgresql >&2 || installed=$?
  "${as_root[@]}" rm $setting
  return $installed
}

start_postgres() {
  local home=${state:?}/postgres as_owner=(env) programs port password
  programs=$(postgres_programs) port=$(free_database_port) password=$(new_password)
  # The server refuses to run as root, and its own user may have no way into the testbed's folder.
  ((EUID != 0)) || as_owner=(setpriv --reuid postgres --regid postgres --clear-groups)
  if "${as_owner[@]}" test -x "$home"; then
    mkdir -m 700 "$home/files"
  else
    ln -s "$(mktemp -d /tmp/howdah-postgres.XXXXXX)" "$home/files"
  fi
  local files
  files=$(realpath "$home/files")
  make_certificates "$files"
  echo "$password" >"$files/password"
  ((EUID != 0)) || chown -R postgres: "$files"
  as_owner=(env -C "$files" "${as_owner[@]}")

  "${as_owner[@]}" "$programs/initdb" --pgdata data --username howdah --pwfile password --encoding UTF8 \
    --locale C.UTF-8 --auth scram-sha-256 --no-sync >/dev/null
  "${as_owner[@]}" "$programs/postgres" --single -F -D data -c log_checkpoints=off postgres \
    <<<'create database howdah' >/dev/null
  printf '%s\n' 'hostssl all certified 127.0.0.1/32 cert' 'host all all 127.0.0.1/32 scram-sha-256' \
    >"$files/data/pg_hba.conf"
  start postgres "${as_owner[@]}" "$programs/postgres" -D "$files/data" -p "$port" -c "howdah.testbed=$home" \
    -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c dynamic_shared_memory_type=mmap -c timezone=UTC \
    -c ssl=on -c "ssl_ca_file=$files/ca.crt" -c "ssl_cert_file=$files/server.crt" -c "ssl_key_file=$files/server.key" \
    -c shared_buffers=256MB -c max_wal_size=4GB
  await postgres 'ready to accept connections'
  echo "$port" >"$home/port"
  printf 'export POSTGRES_URL=%q\n' "jdbc:postgresql://127.0.0.1:$port/howdah?user=howdah&password=$password"
}

# Each of its processes leads a group of its own, so only the server can end them all.
stop_postgres() {
  if is_running postgres; then
    kill -QUIT "$(<"$state/postgres.pid")"
    while is_running postgres; do sleep 0.05; done
  fi
  [[ ! -L $state/postgres/files ]] || rm -rf "$(readlink "$state/postgres/files")"
}

command_psql() {
  need_database postgres
  exec env PGHOST=127.0.0.1 PGPORT="$(<"$state/postgres/port")" PGDATABASE=howdah PGUSER=howdah PGCLIENTENCODING=UTF8 \
    PGPASSWORD="$(<"$state/postgres/files/password")" "$(postgres_programs)/psql" --no-psqlrc "$@"
}
