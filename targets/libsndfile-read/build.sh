# source: libsndfile
# Configuring is a hundred test programs, which need no instrumentation.
CC=clang CFLAGS= cmake -S . -B build -DENABLE_EXTERNAL_LIBS=OFF -DENABLE_MPEG=OFF -DENABLE_CPACK=OFF \
  -DBUILD_PROGRAMS=OFF -DBUILD_EXAMPLES=OFF -DBUILD_TESTING=OFF -DCMAKE_C_COMPILER_LAUNCHER="$PWD/instrument"
printf '#!/bin/sh\nshift\nexec $CC $CFLAGS "$@"\n' >instrument
chmod +x instrument
cmake --build build --target sndfile --parallel "$(nproc)"
$CC $CFLAGS -Iinclude -Ibuild/include "$HARNESS" build/libsndfile.a $DRIVER -Wl,--wrap=psf_open_rsrc -lm -o "$OUT"
