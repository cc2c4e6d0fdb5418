# FuzzPilot's project file. fpctl's build, run, triage, cover and commits read it where they lack a
# target or a build command. Name another with --config, or with FUZZPILOT_CONFIG for afl-fuzz.
# To use a setting, remove the # before it. Relative paths start from the folder that you run in.

build:
  # A shell command that builds the target with $CC and $CXX, in a copy of the source.
  #command: make fuzzer

target:
  # The instrumented program. `fpctl build` makes one.
  #binary: fuzz-builds/afl/fuzzer
  # Its arguments. "@@" stands for the input file; without it the input comes on stdin.
  #args: ["@@"]
  # A folder of valid inputs to start from.
  #input_dir: seeds
  # The source tree, which is only read.
  #source: .
  # The same program from the cmplog profile, which helps AFL++ past comparisons.
  #cmplog_binary: fuzz-builds/cmplog/fuzzer
  # An AFL++ dictionary.
  #dict: words.dict
  # Limits for one execution. By default AFL++ picks the time, and memory has no limit.
  #timeout_ms: 1000
  #memory_mb: 2048

afl:
  # How long `fpctl run` fuzzes. By default it goes on until you stop it.
  #main_budget_sec: 3600
  # This long with too little new coverage is a plateau. By default it follows the target's speed.
  #plateau_window_sec: 300
  # Variables for afl-fuzz and the target.
  #base_env: {AFL_FAST_CAL: "1"}

mutation_strategy:
  # A folder of your own *.json recipes, which is watched while fuzzing.
  #recipe_store: recipes

# At a plateau, short trials decide which of the proposed recipes go live.
micro_campaign:
  # How many recipes are tried in a round, and how many of them at once.
  #num_candidates: 8
  #max_parallel: 2

# Optional: a language model that proposes recipes. With no endpoint, nothing is sent anywhere.
model:
  # Any server with OpenAI's chat completions API.
  #endpoint: http://localhost:8080/v1
  #model: your-model
  # The variable that holds the key. The key itself does not belong in this file.
  #api_key_env: MY_API_KEY
  # Keeps your inputs and source code out of prompts.
  #private: true
  # The most calls in one campaign.
  #max_calls: 50
