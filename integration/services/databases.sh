# What the two database servers share.
# shellcheck shell=bash

# shellcheck source=scripts/packages.sh
source "${root:?}/scripts/packages.sh"

# Neither server can choose a port itself.
free_database_port() {
  perl -MIO::Socket::INET -e 'print IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1)->sockport'
}

new_password() { openssl rand -hex 12; }

# Makes the authority ca.crt in the folder $1, and from it a certificate and key for the server, at 127.0.0.1, and for
# the client `certified`.
make_certificates() {
  local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 3650)
  local issued=(-CA "$1/ca.crt" -CAkey "$1/ca.key" -addext basicConstraints=CA:FALSE)
  {
    "${new[@]}" -subj /CN=testbed -keyout "$1/ca.key" -out "$1/ca.crt" &&
      "${new[@]}" "${issued[@]}" -subj /CN=server -addext subjectAltName=IP:127.0.0.1 \
        -keyout "$1/server.key" -out "$1/server.crt" &&
      "${new[@]}" "${issued[@]}" -subj /CN=certified -keyout "$1/client.key" -out "$1/client.crt"
  } 2>"$1/openssl.log" || fail "cannot make certificates: $(<"$1/openssl.log")"
}

need_database() {
  [[ -f ${state:?}/$1.exports ]] || fail "the testbed has no $1; run: eval \"\$(scripts/testbed up --with $1)\""
}
