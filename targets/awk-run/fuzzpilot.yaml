# Paths start from the repository's root.
project: awk-run
target:
  name: awk-run
  binary: targets/build/awk-run
  input_dir: targets/awk-run/seeds
afl:
  plateau_window_sec: 60
