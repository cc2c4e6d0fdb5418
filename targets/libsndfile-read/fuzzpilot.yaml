# Paths start from the repository's root.
project: libsndfile-read
target:
  name: libsndfile-read
  binary: targets/build/libsndfile-read
  input_dir: targets/libsndfile-read/seeds
afl:
  plateau_window_sec: 60
