#!/usr/bin/env bash
# Builds instrumented fuzz targets into targets/build/. With no name, builds them all.
set -euo pipefail

targets=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
built=$targets/build
apt_state=$built/.apt
apt_options=(-qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$apt_state/sources"
  -o Dir::State::Lists="$apt_state/lists" -o Dir::Cache="$apt_state" -o APT::Sandbox::User="$(id -un)")

fail() {
  echo "targets/build.sh: $*" >&2
  exit 1
}

# Mirrors the system's binary repositories as source repositories, in a private apt state.
index_sources() {
  local file
  mkdir -p "$apt_state/sources" "$apt_state/lists/partial"
  for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
    [[ -r $file ]] || continue
    case $file in
      *.list) sed -En 's/^[[:space:]]*deb[[:space:]]/deb-src /p' "$file" ;;
      *.sources) sed -E 's/^Types:.*/Types: deb-src/I' "$file" ;;
    esac >"$apt_state/sources/${file##*/}"
  done
  # Third-party repositories often have no sources. What counts is whether the download works.
  apt-get "${apt_options[@]}" update >"$apt_state/update.log" 2>&1 || true
}

# Unpacks the upstream tarball of source package $1 into the folder $2.
unpack() {
  local package=$1 into=$2 pattern="$apt_state/$1_*.orig.tar.*[^c]" # not the .asc signature
  if ! compgen -G "$pattern" >/dev/null; then
    index_sources
    (cd "$apt_state" && apt-get "${apt_options[@]}" source --download-only --tar-only --only-source "$package") ||
      fail "cannot download the source package $package: see $apt_state/update.log"
  fi
  tar -xf "$(compgen -G "$pattern" | head -n1)" -C "$into" --strip-components=1
}

build_library_target() {
  local name=$1 recipe=$targets/$1/build.sh sources=$built/.src/$1 log=$built/$1.log
  rm -rf "$sources"
  mkdir -p "$sources"
  unpack "$(sed -n 's/^# source: //p' "$recipe")" "$sources"
  if ! (cd "$sources" && HARNESS=$targets/$name/harness.c OUT=$built/$name bash -e "$recipe") >"$log" 2>&1; then
    tail -n 20 "$log" >&2
    fail "$name did not build: see $log"
  fi
}

known=()
for harness in "$targets"/*/harness.c; do known+=("$(basename "${harness%/*}")"); done
(($#)) || set -- "${known[@]}"
for name; do
  [[ -f $targets/$name/harness.c ]] || fail "no target named '$name'; there are: ${known[*]}"
done

command -v afl-clang-fast >/dev/null || fail "afl-clang-fast is not on PATH: run scripts/install-deps.sh"
# afl-clang-fast replaces -fsanitize=fuzzer with its persistent-mode driver.
export CC=afl-clang-fast CFLAGS=${CFLAGS:--O1 -g} DRIVER=-fsanitize=fuzzer AFL_QUIET=1
mkdir -p "$built"
for name; do
  if [[ -f $targets/$name/build.sh ]]; then
    build_library_target "$name"
  else
    # shellcheck disable=SC2086 # CFLAGS is a list of words
    $CC $CFLAGS "$targets/$name/harness.c" $DRIVER -o "$built/$name"
  fi
  echo "built $built/$name"
done
