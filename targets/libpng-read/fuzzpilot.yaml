# Paths start from the repository's root.
project: libpng-read
target:
  name: libpng-read
  binary: targets/build/libpng-read
  input_dir: targets/libpng-read/seeds
afl:
  plateau_window_sec: 60
