#!/usr/bin/env bash
# Builds FuzzPilot's Debian package and prints its path.
set -euo pipefail
umask 022

usage="usage: scripts/build-deb.sh [-o FOLDER] [--built FOLDER]
  -o FOLDER       where the package goes (default: target/deb)
  --built FOLDER  package the fpctl and libraries in FOLDER, and build nothing"
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
output=$root/target/deb
built=

fail() {
  echo "scripts/build-deb.sh: $*" >&2
  exit 1
}

while (($#)); do
  case $1:${2:+value} in
    -o:value) output=$2 ;;
    --built:value) built=$2 ;;
    -h:* | --help:*) echo "$usage" && exit ;;
    *) echo "$usage" >&2 && exit 2 ;;
  esac
  shift 2
done
command -v dpkg-shlibdeps >/dev/null || fail "dpkg-shlibdeps is missing: install dpkg-dev"

if [[ -z $built ]]; then
  built=$root/target/release
  cargo build --release --locked --manifest-path "$root/Cargo.toml" --target-dir "$root/target"
fi
for file in fpctl libfuzzpilot.so libfuzzpilot_c.so; do
  [[ -f $built/$file ]] || fail "$built has no $file: run cargo build, or leave out --built"
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# dpkg-shlibdeps expects the layout of a source package.
stage=$work/debian/fuzzpilot
architecture=$(dpkg --print-architecture)
libraries=lib/$(dpkg-architecture --query DEB_HOST_MULTIARCH)
version=$("$built/fpctl" --version)
version=${version##* }
package_version=${version/-/\~} # 1.0.0~rc1 sorts before 1.0.0

# Writes standard input to the path $1 under /usr.
put() {
  install -D -m 644 /dev/stdin "$stage/usr/$1"
}

# fpctl looks for the mutator beside its real path.
install -D -s -t "$stage/usr/$libraries/fuzzpilot" "$built/fpctl"
ln -s ../libfuzzpilot.so "$stage/usr/$libraries/fuzzpilot/"
install -d "$stage/usr/bin"
ln -s "../$libraries/fuzzpilot/fpctl" "$stage/usr/bin/"
install -D -s -m 644 -t "$stage/usr/$libraries" "$built"/libfuzzpilot{,_c}.so
install -D -m 644 -t "$stage/usr/include" "$root/include/fuzzpilot.h"
install -D -m 644 -t "$stage/usr/share/doc/fuzzpilot" "$root"/{README.md,ARCHITECTURE.md,CHANGELOG.md,LICENSE-MIT,LICENSE-APACHE}
install -D -m 644 -t "$stage/usr/share/doc/fuzzpilot/docs" "$root"/docs/*.{md,png}
install -D -m 644 -t "$stage/usr/share/doc/fuzzpilot/examples/nightly" "$root"/examples/nightly/*
install -D -m 644 -t "$stage/usr/share/doc/fuzzpilot/docs/reference" "$root"/docs/reference/*.md
"$built/fpctl" completions bash | put share/bash-completion/completions/fpctl
"$built/fpctl" completions zsh | put share/zsh/vendor-completions/_fpctl
"$built/fpctl" completions fish | put share/fish/vendor_completions.d/fpctl.fish

put share/doc/fuzzpilot/copyright <<END
FuzzPilot is licensed under the MIT licence below or, at your option, the
Apache License 2.0 (/usr/share/common-licenses/Apache-2.0).

$(cat "$root/LICENSE-MIT")

fpctl includes the chart library uPlot:

$(cat "$root/tools/dashboard/assets/vendor/LICENSE-uPlot")
END

put "$libraries/pkgconfig/fuzzpilot.pc" <<END
prefix=/usr
libdir=\${prefix}/$libraries
includedir=\${prefix}/include
mutator=\${libdir}/libfuzzpilot.so

Name: FuzzPilot
Description: FuzzPilot's mutation engine, for other mutators and fuzzers
Version: $version
Libs: -L\${libdir} -lfuzzpilot_c
Cflags: -I\${includedir}
END

mkdir "$stage/DEBIAN"
touch "$work/debian/control"
needed=$(cd "$work" && dpkg-shlibdeps -O "$stage/usr/$libraries/fuzzpilot/fpctl" "$stage/usr/$libraries"/*.so)
(cd "$stage" && find usr -type f -print0 | sort -z | xargs -0 md5sum) >"$stage/DEBIAN/md5sums"
cat >"$stage/DEBIAN/control" <<END
Package: fuzzpilot
Version: $package_version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The FuzzPilot project}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk --apparent-size "$stage/usr" | cut -f1)
Depends: ${needed#shlibs:Depends=}, afl++ (>= 4.04c)
Recommends: bubblewrap, clang, libclang-rt-dev, gdb, git, llvm, unzip
Section: devel
Priority: optional
Description: custom mutator for AFL++ that learns the input format
 FuzzPilot works out a target's input format while AFL++ fuzzes it, and does
 the work of dictionaries, seeds and grammars.
 .
 This package holds the mutator, the fpctl command line, and a C library with
 its header, which lets other mutators and fuzzers use the engine.
END

mkdir -p "$output"
package=$output/fuzzpilot_${package_version}_$architecture.deb
dpkg-deb --root-owner-group --build "$stage" "$package" >&2
echo "$package"
