#!/usr/bin/env bash
# Fuzzes the parser with planted bugs while a tiny model, served by Ollama on loopback, does the
# planning, and prints the share of its replies that were valid. This tests the protocol only.
# FUZZPILOT_LIBRARY names a libfuzzpilot.so to use instead of building one.
set -euo pipefail

model=HuggingFaceTB/SmolLM2-135M-Instruct
seconds=${1:-200}
library=${FUZZPILOT_LIBRARY:+$(realpath -m "$FUZZPILOT_LIBRARY")}
cd "$(dirname "${BASH_SOURCE[0]}")/.."

fail() {
  echo "scripts/try-local-model.sh: $*" >&2
  exit 1
}

# Shows the end of the log $1 and fails with the message $2.
fail_with_log() {
  tail -n 20 "$1" >&2
  fail "$2: see $1"
}

[[ $# -le 1 && $seconds =~ ^[1-9][0-9]{0,5}$ ]] || fail "expected one argument at most: the seconds to fuzz"
command -v ollama >/dev/null || fail "ollama is not on PATH: install Ollama"
command -v hf >/dev/null || fail "hf is not on PATH: install the Python package huggingface_hub"

scripts/install-deps.sh jq
if [[ -z $library ]]; then
  cargo build --release --locked --target-dir target
  library=$PWD/target/release/libfuzzpilot.so
fi
targets/build.sh planted

cache=$PWD/target/local-model
mkdir -p "$cache"
run=$(mktemp -d "$cache/run-$(date +%Y%m%d-%H%M%S)-XXX")
hf download "$model" --include '*.json' --include model.safetensors --include merges.txt \
  --local-dir "$cache/weights" >"$run/hf.log" 2>&1 || fail_with_log "$run/hf.log" "cannot download $model"

stop_children() {
  local pid
  for pid in $(jobs -p); do kill "$pid" 2>/dev/null || true; done
  wait
}
trap stop_children EXIT
trap 'exit 130' INT TERM

# Port 0 and a home of its own keep this server apart from any other Ollama.
touch "$run/ollama.log"
HOME=$cache OLLAMA_MODELS=$cache/models OLLAMA_HOST=127.0.0.1:0 OLLAMA_NO_CLOUD=1 \
  ollama serve >"$run/ollama.log" 2>&1 &
server=$!
deadline=$((SECONDS + 60))
until address=$(grep -oPm1 'Listening on \K127\.0\.0\.1:\d+' "$run/ollama.log"); do
  { kill -0 "$server" 2>/dev/null && ((SECONDS < deadline)); } || fail_with_log "$run/ollama.log" "Ollama did not start"
  sleep 0.2
done
# Ollama's threads wait for each other, so more than one is slow beside a busy fuzzer.
printf 'FROM .\nPARAMETER num_thread 1\n' >"$cache/weights/Modelfile"
(cd "$cache/weights" && OLLAMA_HOST=$address ollama create tiny -f Modelfile) >"$run/create.log" 2>&1 ||
  fail_with_log "$run/create.log" "Ollama cannot import the model"

cat >"$run/fuzzpilot.yaml" <<END
model:
  endpoint: http://$address/v1
  model: tiny
  max_prompt_tokens: 1200
  max_output_tokens: 256
  timeout_ms: 600000
END

echo "Fuzzing targets/build/planted for $seconds seconds with $model"
# The caller's own model settings must not redirect this run.
unset "${!FUZZPILOT_@}"
AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 AFL_SKIP_CPUFREQ=1 AFL_NO_AFFINITY=1 AFL_NO_UI=1 \
  AFL_CUSTOM_MUTATOR_LIBRARY=$library FUZZPILOT_CONFIG=$run/fuzzpilot.yaml \
  FUZZPILOT_PLATEAU_WINDOW_SEC=1 FUZZPILOT_MICRO_BUDGET_SEC=1 \
  afl-fuzz -V "$seconds" -i targets/planted/seeds -o "$run/out" -- targets/build/planted >"$run/afl.log" 2>&1 &
wait $! || fail_with_log "$run/afl.log" "afl-fuzz failed"

decisions=$run/out/default/fuzzpilot/agent_decisions.jsonl
grep -qs '"source": *"model"' "$decisions" ||
  fail "no question was answered in $seconds seconds: allow more, or see $run/afl.log"
jq --slurp --raw-output '
  def is_valid: .schema_valid == true or .schema_valid == 1;
  map(select(.source == "model")) | map(select(is_valid)) as $valid
  | "Valid replies: \($valid | length) of \(length) (\(100 * ($valid | length) / length | round) %)",
    "Median latency: \(map(.latency_ms) | sort | .[length / 2 | floor] / 1000) s",
    (map(select(is_valid | not) | .error // "no cause" | gsub("[[:cntrl:]]"; " "))
      | group_by(.) | sort_by(-length)[] | "  \(length) x \(.[0])")
' "$decisions"
echo "Prompts and replies: $decisions"
