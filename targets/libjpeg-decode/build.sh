# source: libjpeg-turbo
cmake -S . -B build -DCMAKE_C_COMPILER="$CC" -DCMAKE_C_FLAGS="$CFLAGS" -DCMAKE_BUILD_TYPE=None \
  -DWITH_SIMD=OFF -DWITH_TURBOJPEG=OFF -DENABLE_SHARED=OFF
cmake --build build --target jpeg-static --parallel "$(nproc)"
$CC $CFLAGS -I. -Ibuild "$HARNESS" build/libjpeg.a $DRIVER -o "$OUT"
