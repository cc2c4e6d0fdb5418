# Paths start from the repository's root.
project: libjpeg-decode
target:
  name: libjpeg-decode
  binary: targets/build/libjpeg-decode
  input_dir: targets/libjpeg-decode/seeds
afl:
  plateau_window_sec: 60
