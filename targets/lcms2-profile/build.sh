# source: lcms2
# Without locks, a run that is abandoned leaves none held.
redirects=$(for name in malloc realloc free; do echo "-D$name=budget_$name"; done)
ls src/*.c | grep -Ev 'cms(cam02|cgats|md5|ps2|sm)\.c' |
  xargs -n1 -P"$(nproc)" $CC $CFLAGS -w -Iinclude -DCMS_NO_PTHREADS $redirects -c
$CC $CFLAGS -Iinclude "$HARNESS" ./*.o $DRIVER -lm -o "$OUT"
