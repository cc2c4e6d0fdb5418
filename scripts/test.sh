#!/usr/bin/env bash
# Installs what is missing and runs the tests. Arguments go to cargo test.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

scripts/install-test-deps.sh
cargo test --locked "$@"
