#!/usr/bin/env bash
# Installs whichever are missing of the packages FuzzPilot needs and of those named as arguments.
set -euo pipefail

packages=(afl++ clang libclang-rt-dev build-essential "$@")

fail() {
  echo "scripts/install-deps.sh: $*" >&2
  exit 1
}

command -v apt-get >/dev/null ||
  fail "this is not Debian or Ubuntu. Install your system's equivalents of ${packages[*]}," \
    "then use cargo build --release and cargo test directly."

missing=()
for package in "${packages[@]}"; do
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=600)
if ((EUID != 0)); then
  command -v sudo >/dev/null || fail "sudo is missing. As root, run: apt-get install ${missing[*]}"
  apt=(sudo "${apt[@]}")
fi

echo "Installing ${missing[*]}"
# One unreachable third-party repository fails the update, but need not fail the installation.
"${apt[@]}" update || echo "apt-get update failed; trying the package lists at hand" >&2
"${apt[@]}" install -y --no-install-recommends "${missing[@]}"
