# Paths start from the repository's root.
project: cjson-roundtrip
target:
  name: cjson-roundtrip
  binary: targets/build/cjson-roundtrip
  input_dir: targets/cjson-roundtrip/seeds
afl:
  plateau_window_sec: 60
