#!/usr/bin/env bash
# Installs what is missing and runs the tests. Arguments go to cargo test.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

scripts/install-deps.sh bubblewrap cmake gdb git llvm unzip zip
cargo test --locked "$@"
