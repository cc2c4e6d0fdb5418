# Paths start from the repository's root.
project: lcms2-profile
target:
  name: lcms2-profile
  binary: targets/build/lcms2-profile
  input_dir: targets/lcms2-profile/seeds
afl:
  plateau_window_sec: 60
