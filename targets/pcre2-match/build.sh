# source: pcre2
cmake -S . -B build -DCMAKE_C_COMPILER="$CC" -DCMAKE_C_FLAGS="$CFLAGS" -DBUILD_SHARED_LIBS=OFF \
  -DPCRE2_SUPPORT_JIT=OFF -DPCRE2_BUILD_PCRE2GREP=OFF -DPCRE2_BUILD_TESTS=OFF
cmake --build build --target pcre2-8-static --parallel "$(nproc)"
$CC $CFLAGS -Ibuild "$HARNESS" build/libpcre2-8.a $DRIVER -o "$OUT"
