#!/usr/bin/env bash
# Times fpctl triage on distinct crashes of the planted parser, against only running them as often.
# Usage: scripts/bench-triage.sh [FILES [plain] [asan]]. Needs a release build. Runs casr-afl too if it is on PATH.
set -euo pipefail
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
files=${1:-10000} runs=3 cores=$(nproc)
"$root/scripts/install-deps.sh" gdb llvm time
builds=${*:2}
mkdir -p "$root/target/bench-triage"
cd "$root/target/bench-triage"

# The least that running takes: no shell, no output, and no symbols. xargs would stop at the first signal.
cc -O2 -x c -o just-run - <<'C'
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
extern char **environ;
int main(int argc, char **argv) {
  int cores = atoi(argv[1]), runs = atoi(argv[2]), running = 0;
  for (int file = 4; file < argc; file++)
    for (int run = 0; run < runs; run++) {
      if (running == cores) running -= wait(NULL) > 0;
      pid_t pid;
      if (posix_spawn(&pid, argv[3], NULL, NULL, (char *[]){argv[3], argv[file], NULL}, environ)) return 1;
      running++;
    }
  while (wait(NULL) > 0) {}
}
C

# Harmless statements, nested to some depth, and then a bug. shorten is rare, as its 4 GB copy takes ASan
# twenty times as long as any other run. Without ASan only two more crash: $2 is 2 or 3.
write_crashes() {
  mkdir -p "$1"
  awk -v folder="$1" -v bugs="$2" -v files="$files" 'BEGIN {
    srand(1)
    for (n = 0; n < files; n++) {
      text = "print(" n " \"x\") "
      for (depth = int(rand() * 4); depth > 0; depth--) text = text (rand() < 0.5 ? "title(\"a\") {" : "newline {")
      bug = n % 100 ? 1 + n % bugs : 0
      if (bug == 0) text = text "shorten(" 3 + int(rand() * 99) " \"ab\")"
      if (bug == 1) text = text "indent(" 9999999 + int(rand() * 99999999) " \"ab\")"
      if (bug == 2) text = text "section{section{section{section{section{section{section"
      if (bug == 3) text = text "remember(\"ab\") discard recall"
      name = sprintf("%s/id:%06d", folder, n)
      printf "%s", text >name
      close(name)
    }
  }'
}

timed() {
  local label=$1
  shift
  command time -o time.txt -f "  $label: %e s, %M KB in the largest process" "$@" >"$label.log" 2>&1 || true
  tail -n 1 time.txt
}

ulimit -c 0
for name in ${builds:-plain asan}; do
  bugs=2 sanitizer=()
  [[ $name == plain ]] || bugs=3 sanitizer=(-fsanitize=address)
  echo "$name: $files files, $runs runs each, $cores cores"
  rm -rf "$name"
  crashes=$name/out/default/crashes
  write_crashes "$crashes" "$bugs"
  clang -O1 -g "${sanitizer[@]}" "$root"/targets/planted/*.c -o "$name/planted"
  ASAN_OPTIONS=symbolize=0 timed just-run sh -c 'exec ./just-run "$@" 2>/dev/null' - "$cores" "$runs" "$name/planted" "$crashes"/*
  timed triage "$root/target/release/fpctl" triage "$crashes" -o "$name/triage" -- "$name/planted" @@
  grep -E '^[0-9a-f]{12} |^Did not|not minimised' triage.log
  timed second-triage "$root/target/release/fpctl" triage "$crashes" -o "$name/triage"
  if command -v casr-afl >/dev/null; then
    timed casr-afl casr-afl -j "$cores" --ignore-cmdline -i "$name/out" -o "$name/casr" -- "$name/planted" @@
    grep -a 'SUMMARY\|==> <\|casrep: ' casr-afl.log
  fi
done
