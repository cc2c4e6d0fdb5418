# source: libmspack
$CC $CFLAGS -w -Imspack -DMSPACK_NO_DEFAULT_SYSTEM -DHAVE_INTTYPES_H -DHAVE_TOWLOWER -DSIZEOF_OFF_T=8 \
  mspack/{cabd,chmd,kwajd,szddd,lzssd,lzxd,mszipd,qtmd,system}.c "$HARNESS" $DRIVER -o "$OUT"
