# Installs missing system packages, for scripts/test and .ci/run to source.
# shellcheck shell=bash

# Takes Debian's names. On another system it says what to install, and fails.
install_packages() {
  (($#)) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "please install what Debian calls: $*" >&2
    return 1
  fi
  echo "installing $*" >&2
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${apt[@]}" install --yes --no-install-recommends "$@" >/dev/null
}

install_test_packages() {
  local missing=()
  command -v javac >/dev/null || missing+=(default-jdk-headless)
  command -v mvn >/dev/null || missing+=(maven)
  command -v python3 >/dev/null || missing+=(python3)
  command -v chromium >/dev/null || missing+=(chromium)
  command -v tmux >/dev/null || missing+=(tmux)
  command -v curl >/dev/null || missing+=(curl)
  command -v zstd >/dev/null || missing+=(zstd)
  [[ $(PATH=$PATH:/sbin ldconfig -p) == *libgssapi_krb5.so.2* ]] || missing+=(libgssapi-krb5-2)
  install_packages "${missing[@]}"
}

# Puts `cargo zigbuild` on PATH. Zig carries the headers and symbols of every glibc, and macOS's headers.
use_zig() {
  local packages=(cargo-zigbuild==0.24.1 ziglang==0.17.1) cache tools
  cache=$(realpath -m "${HOWDAH_TESTBED_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/howdah-testbed}")
  tools=$cache/zig-$(sha256sum <<<"${packages[*]}" | cut -c1-12)
  if [[ ! -e $tools/ready ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
    python3 -m venv --clear "$tools"
    "$tools/bin/pip" install --quiet --disable-pip-version-check "${packages[@]}" >&2
    touch "$tools/ready"
  fi
  export PATH=$tools/bin:$PATH
}
