#!/usr/bin/env bash
# Installs the engines that are named, or else all: zzuf, honggfuzz and radamsa. Debian has only the
# first, so the others are built from the source in two crates, and go under /usr/local.
set -euo pipefail
scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

as_root=()
((EUID == 0)) || as_root=(sudo)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Leaves the crate's files in vendor/NAME.
unpack() {
  [[ -e Cargo.toml ]] || cargo init --quiet --name engines
  cargo add --quiet "$1"
  cargo vendor --quiet
}

install_zzuf() {
  "$scripts/install-deps.sh" zzuf
}

install_honggfuzz() {
  ! command -v honggfuzz >/dev/null || return 0
  "$scripts/install-deps.sh" binutils-dev libunwind-dev libblocksruntime-dev liblzma-dev
  unpack honggfuzz@=0.5.63
  # The crate lacks hfuzz-cc, so a target links these two libraries by itself.
  make --silent -C vendor/honggfuzz/honggfuzz -j"$(nproc)" honggfuzz libhfuzz/libhfuzz.a libhfcommon/libhfcommon.a
  "${as_root[@]}" install -m 644 vendor/honggfuzz/honggfuzz/{libhfuzz/libhfuzz.a,libhfcommon/libhfcommon.a} /usr/local/lib/
  "${as_root[@]}" install vendor/honggfuzz/honggfuzz/honggfuzz /usr/local/bin/
}

install_radamsa() {
  ! command -v radamsa >/dev/null && [[ ! -e /usr/local/lib/libradamsa.so ]] || return 0
  "$scripts/install-deps.sh"
  unpack cargo-afl-common@=0.18.2
  cc -O1 -w -shared -fPIC vendor/cargo-afl-common/AFLplusplus/custom_mutators/radamsa/libradamsa.c -o libradamsa.so
  "${as_root[@]}" install -m 644 libradamsa.so /usr/local/lib/
  "${as_root[@]}" ldconfig
}

(($#)) || set -- zzuf honggfuzz radamsa
for engine; do
  case $engine in
    zzuf | honggfuzz | radamsa) "install_$engine" ;;
    *) echo "scripts/install-engines.sh: there is no engine $engine, only zzuf, honggfuzz and radamsa" >&2 && exit 2 ;;
  esac
done
