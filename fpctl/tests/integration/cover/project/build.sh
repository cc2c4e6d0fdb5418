# The arguments are flags for the program. The library is found beside it.
set -e
$CC -shared -fPIC library.c -o libpart.so
$CC "$@" -fno-rtti harness.c one.c two.c shapes.cc -L. -lpart -Wl,-rpath,'$ORIGIN' $LIB_FUZZING_ENGINE -o fuzzer
