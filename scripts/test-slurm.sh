#!/usr/bin/env bash
# Tests `fpctl run --slurm` and `fpctl compare --slurm` on a throw-away two-node cluster on loopback.
# Usage: scripts/test-slurm.sh [FPCTL]. Without an fpctl, it builds one.
set -euo pipefail
fpctl=${1:+$(realpath "$1")}
cd "$(dirname "${BASH_SOURCE[0]}")/.."
project=$PWD
PATH=$PATH:/usr/sbin

scripts/install-deps.sh slurmctld slurmd slurm-client munge python3
if [[ -z $fpctl ]]; then
  cargo build --locked --target-dir target
  fpctl=$project/target/debug/fpctl
fi

dir=$(mktemp -d)
daemons=()
# Nothing may reach a real cluster or model of the caller's.
unset "${!SLURM_@}" "${!SBATCH_@}" "${!SCANCEL_@}" "${!SQUEUE_@}" "${!FUZZPILOT_MODEL@}" FUZZPILOT_CONFIG
export SLURM_CONF=$dir/slurm.conf

fail() {
  echo "FAILED: $*. The logs are in $dir" >&2
  exit 1
}

# eventually SECONDS COMMAND...
eventually() {
  local deadline=$((SECONDS + $1))
  until "${@:2}" &>/dev/null; do
    ((SECONDS < deadline)) || return 1
    sleep 0.5
  done
}

# check WHAT SECONDS COMMAND...
check() {
  eventually "${@:2}" || fail "$1"
  echo "ok: $1"
}

prints() { [[ $("${@:2}") == "$1" ]]; }
lacks() { grep -rq "$@" && return 1 || (($? == 1)); }
has_no_jobs() { prints "" squeue --noheader; }

start() {
  nice "$@" >>"$dir/daemons.log" 2>&1 &
  daemons+=($!)
}

clean_up() {
  local status=$?
  if [[ -s $dir/ctld.pid ]]; then
    scancel --user="$(id -un)" && eventually 30 has_no_jobs || true
  fi
  ((${#daemons[@]} == 0)) || kill "${daemons[@]}" 2>/dev/null || true
  wait
  ((status)) || rm -r "$dir"
}
trap clean_up EXIT

start_cluster() {
  # Slurm listens on the address of the host's name.
  local address
  address=$(getent ahostsv4 "$(hostname)" | awk 'NR == 1 { print $1 }')
  [[ $address == 127.* ]] || fail "$(hostname) must resolve to a loopback address in /etc/hosts"
  mkdir -p "$dir"/{state,spool/n1,spool/n2}
  cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$(hostname -s)($address)
SlurmctldPort=17000
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthType=auth/munge
# A requeued job waits until its credential has expired.
AuthInfo=socket=$dir/munge.socket,cred_expire=10
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool/%n
SlurmctldPidFile=$dir/ctld.pid
SlurmdPidFile=$dir/%n.pid
NodeName=n1 NodeHostname=localhost NodeAddr=$address Port=17001 CPUs=1
NodeName=n2 NodeHostname=localhost NodeAddr=$address Port=17002 CPUs=1
PartitionName=test Nodes=n1,n2 Default=YES State=UP
END
  mungekey --create --keyfile="$dir/munge.key"
  # munged wants a socket that every user can reach.
  chmod 755 "$dir"
  start munged --foreground --socket="$dir/munge.socket" --key-file="$dir/munge.key" \
    --pid-file="$dir/munge.pid" --seed-file="$dir/munge.seed"
  eventually 10 test -S "$dir/munge.socket" || fail "munged did not start"
  start slurmctld -D
  start slurmd -D -N n1
  start slurmd -D -N n2
  check "two nodes are up" 30 prints "2 idle" sinfo --noheader --format="%D %t"
}

# It notes the key that it is sent, and has no answer.
start_model() {
  start python3 -c '
import http.server, pathlib
class Model(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        pathlib.Path("model.heard").write_text(str(self.headers["Authorization"]))
        self.send_error(404)
server = http.server.HTTPServer(("127.0.0.1", 0), Model)
pathlib.Path("model.port").write_text(str(server.server_port))
server.serve_forever()'
  eventually 10 test -s model.port || fail "the mock model did not start"
}

busy_nodes() { squeue --noheader --states=running --format=%N | sort | xargs; }
both_fuzz() { [[ -e $out/main/fuzzer_stats && -e $out/secondary-1/fuzzer_stats ]]; }
has_imported() { find "$out"/*/queue -name '*,sync:*' | grep .; }
has_resumed() { grep "^command_line.* -i - " "$out/secondary-1/fuzzer_stats"; }
queue_size() { find "$out/secondary-1/queue" -maxdepth 1 -type f | wc -l; }

test_run() {
  local key=key-$RANDOM-$RANDOM job size
  # Slurm, the shell and afl-fuzz must all take this name as it is.
  out="out %j \$HOME's"
  echo "$key" >key.txt
  FUZZPILOT_MODEL_API_KEY=$key FUZZPILOT_MODEL_API_KEY_FILE=key.txt FUZZPILOT_MODEL=mock \
    FUZZPILOT_MODEL_ENDPOINT=http://127.0.0.1:$(<model.port)/v1 \
    "$fpctl" run -i seeds -o "$out" -j 2 --time 2m --slurm -- ./planted
  job=$(<"$out/fpctl/slurm/job-id")
  check "each node has an instance" 30 prints "n1 n2" busy_nodes
  check "both instances fuzz" 30 both_fuzz
  check "the tasks log in the output folder" 0 test -e "$out/fpctl/slurm/1.log"
  "$fpctl" run --resume -o "$out" --slurm 2>refusal.txt && fail "a second job got the folder"
  check "a second job is refused" 0 grep "Slurm job $job" refusal.txt

  check "the model gets the key from its file" 60 grep "$key" model.heard
  check "Slurm has stored the job's environment" 0 grep -r FUZZPILOT_MODEL_API_KEY_FILE "$dir/state"
  check "the key is not in it, nor in the script or the campaign" 0 lacks "$key" "$dir"/{state,spool} "$out"

  mkdir -p "$out/main/fuzzpilot/promoted_recipes"
  echo '{"name": "traveller", "tokens": ["recall"]}' >traveller.json
  mv traveller.json "$out/main/fuzzpilot/promoted_recipes"
  check "a promoted recipe crosses" 30 grep "traveller.*recipe_live" "$out/secondary-1/fuzzpilot/events.jsonl"
  check "finds cross" 90 has_imported

  size=$(queue_size)
  scontrol requeue "${job}_1"
  check "a requeued instance resumes" 60 has_resumed
  check "it has kept its queue" 0 test "$(queue_size)" -ge "$size"
  scancel "$job"
  check "scancel ends the campaign" 30 has_no_jobs
  check "it leaves a report" 0 test -s "$out/report.md"
}

test_compare() {
  local compare=("$fpctl" compare -i seeds -o comparison --time 2 --repeats 2 --slurm -- ./planted)
  "${compare[@]}"
  "${compare[@]}" 2>refusal.txt
  check "a comparison is not submitted twice" 0 grep "still at work" refusal.txt
  check "its tasks end" 120 has_no_jobs
  "${compare[@]}"
  check "the same command gathers the results" 0 grep '"finished_runs": 4' comparison/results.json
}

cd "$dir"
cp "$fpctl" fpctl
fpctl=$dir/fpctl
export XDG_CACHE_HOME=$dir/cache
cp -r "$project/targets/planted/seeds" .
AFL_QUIET=1 afl-clang-fast -O1 "$project"/targets/planted/{harness,main}.c -o planted
start_cluster
start_model
test_run
test_compare
echo "All checks passed."
