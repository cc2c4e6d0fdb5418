# Paths start from the repository's root.
project: pcre2-match
target:
  name: pcre2-match
  binary: targets/build/pcre2-match
  input_dir: targets/pcre2-match/seeds
afl:
  plateau_window_sec: 60
