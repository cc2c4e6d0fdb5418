# Paths start from the repository's root.
project: xkbcommon-keymap
target:
  name: xkbcommon-keymap
  binary: targets/build/xkbcommon-keymap
  input_dir: targets/xkbcommon-keymap/seeds
afl:
  plateau_window_sec: 60
