#!/usr/bin/env bash
# Builds FuzzPilot, fuzzes the parser with planted bugs for 20 seconds and prints what was found.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

seconds=20

scripts/install-deps.sh gdb llvm
cargo build --release --locked --target-dir target
AFL_USE_ASAN=1 targets/build.sh planted

campaign=$(mktemp -d "$PWD/target/demo-$(date +%Y%m%d-%H%M%S)-XXX")
echo "Fuzzing targets/build/planted for $seconds seconds"
# The status below holds all that the run's own summary would say.
target/release/fpctl run -i targets/planted/seeds -o "$campaign" --time "${seconds}s" -- targets/build/planted >/dev/null
echo
target/release/fpctl status "$campaign"
echo
target/release/fpctl triage "$campaign"
echo
echo "The report:"
target/release/fpctl report "$campaign"
echo
echo "docs/reference/targets.md lists the planted bugs."
