#!/usr/bin/env bash
# Fuzzes FuzzPilot's parsers with FuzzPilot, one at a time. Fails if one crashes or hangs.
#
#   fuzz/run.sh SECONDS [recipe|layout|dictionary|stats]...
#
# FUZZPILOT_LIBRARY names the mutator; the default is target/release/libfuzzpilot.so.
# Each run replaces fuzz/target/out/PARSER. To repeat a crash:
#
#   PARSER=recipe RUST_BACKTRACE=1 fuzz/target/harness FILE
set -euo pipefail

if [[ ! ${1-} =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: $0 SECONDS [recipe|layout|dictionary|stats]..." >&2
  exit 2
fi
seconds=$1
shift
(($#)) || set -- recipe layout dictionary stats
here=$(dirname "${BASH_SOURCE[0]}")
library=$(realpath -e "${FUZZPILOT_LIBRARY:-$here/../target/release/libfuzzpilot.so}")
cd "$here"

# Fuzz the versions of the dependencies that the product ships.
cp ../Cargo.lock .
# Naming the host as the target keeps the instrumentation out of build scripts.
host=$(rustc --print host-tuple)
RUSTFLAGS="-C passes=sancov-module -C llvm-args=-sanitizer-coverage-level=3 \
-C llvm-args=-sanitizer-coverage-trace-pc-guard" cargo build --target "$host" --target-dir target
# -fsanitize=fuzzer makes AFL++'s compiler add libAFLDriver.a to its runtime.
AFL_QUIET=1 afl-clang-fast -fsanitize=fuzzer -Wl,--undefined=LLVMFuzzerTestOneInput \
  "target/$host/debug/libfuzzpilot_fuzz.a" -lm -o target/harness

export AFL_CUSTOM_MUTATOR_LIBRARY=$library AFL_NO_UI=1 AFL_NO_AFFINITY=1 AFL_SKIP_CPUFREQ=1
export AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 AFL_EXIT_ON_SEED_ISSUES=1
mkdir -p target/out
status=0
for parser; do
  out=target/out/$parser
  if ! PARSER=$parser afl-fuzz -i "seeds/$parser" -o "$out" -V "$seconds" -t 2000 -G 8192 \
    -- target/harness >"$out.log" 2>&1; then
    tail "$out.log" >&2
    exit 1
  fi
  awk -v parser="$parser" '{ stat[$1] = $3 } END {
    printf "%s: %d executions, %d edges, %d crashes, %d hangs\n", parser,
      stat["execs_done"], stat["edges_found"], stat["saved_crashes"], stat["saved_hangs"]
    exit stat["saved_crashes"] + stat["saved_hangs"] > 0
  }' "$out/default/fuzzer_stats" || status=1
done
exit "$status"
