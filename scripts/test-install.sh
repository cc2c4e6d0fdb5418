#!/usr/bin/env bash
# Installs FuzzPilot outside the checkout, as a user would, and tries what was installed.
set -euo pipefail

usage="usage: scripts/test-install.sh [cargo | deb [PACKAGE]]
  cargo  cargo install from this repository's last commit, into a temporary folder
  deb    install PACKAGE (default: a new one) on this system, and remove it afterwards
With no argument, both."
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
seconds=8
as_root=()
((EUID == 0)) || as_root=(sudo)
is_package_ours=false

fail() {
  echo "scripts/test-install.sh: $*" >&2
  exit 1
}

clean_up() {
  rm -rf "$work"
  if $is_package_ours; then "${as_root[@]}" dpkg --purge fuzzpilot; fi
}

# Runs a command with none of the caller's settings, on a machine that need not be tuned for AFL++.
as_new_user() {
  env -i PATH="$PATH" HOME="$work/home" AFL_NO_UI=1 AFL_NO_AFFINITY=1 AFL_SKIP_CPUFREQ=1 \
    AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 "$@"
}

# Builds a target with the fpctl at $1, in a new folder in which the caller then stays.
prepare_target() {
  cd "$(mktemp -d "$work/campaign-XXX")"
  cp -r "$root"/targets/planted/{harness.c,seeds} .
  # shellcheck disable=SC2016 # fpctl sets these variables
  as_new_user "$1" build -p afl -- sh -c '$CC harness.c $LIB_FUZZING_ENGINE -o fuzzer'
}

# Runs the rest of the arguments as a campaign whose output folder is $1.
expect_tagged_finds() {
  local out=$1 finds
  shift
  as_new_user "$@" >"$out.log" 2>&1 || fail "$* failed:"$'\n'"$(tail -n 20 "$out.log")"
  finds=$(find "$out" -path '*/queue/*' -name '*,fp:*' | wc -l)
  ((finds > 0)) || fail "$* made no find tagged fp:"
  echo "ok: $finds finds tagged fp: from $*"
}

fuzz_with_fpctl() {
  prepare_target "$1"
  expect_tagged_finds out "$1" run -i seeds -o out --time "${seconds}s" -- fuzz-builds/afl/fuzzer
}

try_cargo() {
  cd "$work"
  env -u FUZZPILOT_EMBED_LIBRARY -u CARGO_TARGET_DIR \
    cargo install --locked --git "file://$root" --root "$work/cargo" fpctl
  fuzz_with_fpctl "$work/cargo/bin/fpctl"
}

try_deb() {
  local package=$1 flags
  [[ $(dpkg-query -W -f '${db:Status-Status}' fuzzpilot 2>/dev/null) != installed ]] ||
    fail "fuzzpilot is installed, and this test would remove it: remove it yourself first"
  "$root/scripts/install-deps.sh" pkg-config
  [[ -n $package ]] || package=$("$root/scripts/build-deb.sh" -o "$work")
  is_package_ours=true
  "${as_root[@]}" dpkg --install "$package"
  fuzz_with_fpctl /usr/bin/fpctl
  expect_tagged_finds plain AFL_CUSTOM_MUTATOR_LIBRARY="$(pkg-config --variable=mutator fuzzpilot)" \
    afl-fuzz -i seeds -o plain -V 3 -- fuzz-builds/afl/fuzzer

  cat >mutate.c <<'END'
#include <fuzzpilot.h>
#include <stdio.h>

int main(void) {
  static const uint8_t input[] = "[1, 2, 3]";
  uint8_t output[256];
  fuzzpilot_t *pilot = fuzzpilot_new(1);
  if (fuzzpilot_load_pack(pilot, "json") != FUZZPILOT_OK) return 1;
  if (fuzzpilot_mutate(pilot, input, sizeof input - 1, NULL, 0, output, sizeof output) == 0) return 1;
  puts(fuzzpilot_describe(pilot));
  fuzzpilot_free(pilot);
  return 0;
}
END
  read -ra flags < <(pkg-config --cflags --libs fuzzpilot)
  cc -Wall -Werror mutate.c "${flags[@]}" -o mutate
  [[ $(as_new_user ./mutate) == fp:* ]] || fail "a C program built through pkg-config made no mutation"
  echo "ok: a C program builds through pkg-config, and mutates"
}

case $#:${1:-} in
  0: | 1:cargo | [12]:deb) ;;
  1:-h | 1:--help) echo "$usage" && exit ;;
  *) echo "$usage" >&2 && exit 2 ;;
esac
package=${2:+$(realpath -e "$2")}
"$root/scripts/install-deps.sh"
work=$(mktemp -d)
trap clean_up EXIT
mkdir "$work/home"
[[ ${1:-} == deb ]] || try_cargo
[[ ${1:-} == cargo ]] || try_deb "$package"
