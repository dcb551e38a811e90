# Debian's MariaDB, as a private instance with TLS. Its database and its superuser are both named howdah.
# shellcheck shell=bash

# shellcheck source=integration/services/databases.sh
source "${root:?}/integration/services/databases.sh"

# These packages hold the programs and no system service.
fetch_mariadb() {
  local missing=()
  [[ -x /usr/sbin/mariadbd ]] || missing+=(mariadb-server-core)
  command -v mariadb >/dev/null || missing+=(mariadb-client-core)
  command -v openssl >/dev/null || missing+=(openssl)
  install_packages "${missing[@]}" >&2
}

start_mariadb() {
  local home=${state:?}/mariadb port password
  local files=$home/files
  port=$(free_database_port) password=$(new_password)
  mkdir -m 700 "$files"
  make_certificates "$files"
  local options=(--no-defaults "--datadir=$files/data" --skip-name-resolve --innodb-log-file-size=64M)
  ((EUID != 0)) || options+=(--user=root)
  mariadb-install-db "${options[@]}" --skip-test-db >"$home/install.log" 2>&1 ||
    fail "MariaDB could not make its data folder: $(<"$home/install.log")"
  cat >"$files/init.sql" <<SQL
create database howdah;
create user howdah@'127.0.0.1' identified by '$password';
grant all on *.* to howdah@'127.0.0.1' with grant option;
SQL
  printf '%s\n' '[client]' protocol=tcp host=127.0.0.1 "port=$port" user=howdah "password=$password" \
    default-character-set=utf8mb4 '[mariadb-client]' database=howdah >"$files/client.cnf"
  # A socket's path must be short, so this one is relative to the data folder.
  start mariadb /usr/sbin/mariadbd "${options[@]}" --bind-address=127.0.0.1 "--port=$port" --socket=socket \
    "--init-file=$files/init.sql" --character-set-server=utf8mb4 --default-time-zone=+00:00 \
    "--ssl-ca=$files/ca.crt" "--ssl-cert=$files/server.crt" "--ssl-key=$files/server.key"
  await mariadb 'ready for connections'
  printf 'export MARIADB_URL=%q\n' "jdbc:mysql://127.0.0.1:$port/howdah?user=howdah&password=$password"
}

command_mariadb() {
  need_database mariadb
  exec mariadb "--defaults-file=$state/mariadb/files/client.cnf" "$@"
}
