# shellcheck shell=bash disable=SC2154
# A second HDFS, with Kerberos, its KDC and a KMS. Sourced by scripts/testbed.

fetch_secure() { :; }

start_secure() {
  choose_minidfs
  start secure "${minidfs[@]}" "$state/secure/site" --daemon --kerberos --kms "hadoop.tmp.dir=$state/secure/tmp"
  await secure '^ready$'
  printf 'export HOWDAH_SECURE_SITE=%q\n' "$state/secure/site"
}

# For a service that needs the KDC. Its files are then in $state/secure/site.
ensure_secure() {
  if ! { is_running secure && [[ -f $state/secure.exports ]]; }; then
    remove secure
    mkdir "$state/secure"
    start_secure >"$state/secure/exports"
    mv "$state/secure/exports" "$state/secure.exports"
  fi
}
