#!/usr/bin/env bash
# Builds FuzzPilot, fuzzes the parser with planted bugs for 20 seconds and prints what was found.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

seconds=20

scripts/install-deps.sh
cargo build --release --locked --target-dir target
targets/build.sh planted

campaign=$(mktemp -d "$PWD/target/demo-$(date +%Y%m%d-%H%M%S)-XXX")
echo "Fuzzing targets/build/planted for $seconds seconds"
# The first three settings let afl-fuzz start on a machine that is not tuned for it.
if ! AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 AFL_SKIP_CPUFREQ=1 AFL_NO_AFFINITY=1 AFL_NO_UI=1 \
  AFL_CUSTOM_MUTATOR_LIBRARY=$PWD/target/release/libfuzzpilot.so \
  afl-fuzz -V "$seconds" -i targets/planted/seeds -o "$campaign" -- targets/build/planted \
  >"$campaign/afl.log" 2>&1; then
  tail -n 20 "$campaign/afl.log" >&2
  echo "afl-fuzz failed: see $campaign/afl.log" >&2
  exit 1
fi
scripts/summarize.sh "$campaign/default"
echo
echo "To replay a crash: targets/build/planted FILE. docs/targets.md lists the planted bugs."
