# source: libpng1.6
cp scripts/pnglibconf.h.prebuilt pnglibconf.h
rm pngtest.c
$CC $CFLAGS -I. png*.c "$HARNESS" $DRIVER -lz -lm -o "$OUT"
