#!/usr/bin/env bash
# Installs what the tests and the pages' linters need, and the packages named as arguments.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

packages=(bubblewrap chromium cmake gdb git llvm unzip zip "$@")
command -v npm >/dev/null || packages+=(nodejs npm)
scripts/install-deps.sh "${packages[@]}"
scripts/install-engines.sh

cd tools/dashboard
[[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --ignore-scripts --no-audit --no-fund
