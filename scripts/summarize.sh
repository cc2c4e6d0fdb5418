#!/usr/bin/env bash
# Prints what one afl-fuzz instance found, from its statistics and file names.
set -euo pipefail

if (($# != 1)) || [[ ! -f $1/fuzzer_stats ]]; then
  echo "usage: scripts/summarize.sh OUT/INSTANCE (a folder that holds fuzzer_stats)" >&2
  exit 1
fi
instance=$1

statistic() { sed -n "s/^$1 *: //p" "$instance/fuzzer_stats"; }

entries() { find "$instance/$1" -maxdepth 1 -name 'id:*' -printf '%f\n'; }

# Counts the entries of folder $1 by their fp:<recipe>:<operator> tag.
by_origin() {
  entries "$1" | sed -E 's/.*,(fp:[^,]*).*/\1/; t; s/.*,orig:.*/seeds/; t; s/.*/AFL++ stages/' |
    sort | uniq -c | sort -k1,1nr -k2 |
    awk 'NR <= 8 { print; next } { rest += $1 } END { if (rest) printf "%7d from %d other operators\n", rest, NR - 8 }'
}

echo
echo "Executions:    $(statistic execs_done) in $(statistic run_time) s"
echo "Edges:         $(statistic edges_found)"
echo "Queue entries: $(entries queue | wc -l)"
by_origin queue
echo "Crashes:       $(entries crashes | wc -l), in $instance/crashes"
by_origin crashes
if [[ -d $instance/fuzzpilot ]]; then
  echo "Record:        $instance/fuzzpilot"
else
  echo "Record:        none; FuzzPilot wrote nothing in $instance"
fi
