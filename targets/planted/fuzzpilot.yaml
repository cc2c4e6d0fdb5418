# Paths start from the repository's root.
project: planted
target:
  name: planted
  binary: targets/build/planted
  input_dir: targets/planted/seeds
afl:
  plateau_window_sec: 10
