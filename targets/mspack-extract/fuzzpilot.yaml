# Paths start from the repository's root.
project: mspack-extract
target:
  name: mspack-extract
  binary: targets/build/mspack-extract
  input_dir: targets/mspack-extract/seeds
afl:
  plateau_window_sec: 60
