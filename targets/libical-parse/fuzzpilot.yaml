# Paths start from the repository's root.
project: libical-parse
target:
  name: libical-parse
  binary: targets/build/libical-parse
  input_dir: targets/libical-parse/seeds
afl:
  plateau_window_sec: 60
