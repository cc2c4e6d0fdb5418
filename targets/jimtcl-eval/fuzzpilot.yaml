# Paths start from the repository's root.
project: jimtcl-eval
target:
  name: jimtcl-eval
  binary: targets/build/jimtcl-eval
  input_dir: targets/jimtcl-eval/seeds
afl:
  plateau_window_sec: 60
