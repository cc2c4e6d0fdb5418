#!/usr/bin/env bash
# Installs what is missing and runs the tests. Arguments go to cargo test.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

scripts/install-deps.sh gdb git llvm
# The end-to-end tests load the shared libraries, which cargo test alone does not build.
cargo build --locked
cargo test --locked "$@"
