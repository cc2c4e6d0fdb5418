# Paths start from the repository's root.
project: bc-run
target:
  name: bc-run
  binary: targets/build/bc-run
  input_dir: targets/bc-run/seeds
afl:
  plateau_window_sec: 60
