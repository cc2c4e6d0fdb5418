# source: bc
echo '#define BC_COPYRIGHT ""
#define VERSION "1"
#define PACKAGE "bc"
#define HAVE_ERRNO_H 1
#define HAVE_LIMITS_H 1
#define HAVE_STDARG_H 1
#define HAVE_STDLIB_H 1
#define HAVE_STRING_H 1
#define HAVE_UNISTD_H 1
#define HAVE_VPRINTF 1
#define STDC_HEADERS 1' >config.h
echo '{0}' >libmath.h # the math library is written in bc, and is left out
# bc has no step limit, so every instruction, new number and digit of a quotient reports to the harness.
step='{ void budget_step(void); budget_step(); }'
sed -i "s/^      inst = byte(&pc);/$step &/" bc/execute.c
sed -i "/^bc_new_num /{n;s/{/{ $step/}; /while (qdig <= len1+scale-len2)/{n;s/{/{ $step/}" lib/number.c
test "$(cat bc/execute.c lib/number.c | grep -c budget_step)" = 3
# __NO_INLINE__ keeps getchar and putchar as calls, which can be redirected.
$CC $CFLAGS -w -D__NO_INLINE__ -I. -Ih -Ibc -c bc/{bc,execute,global,load,main,scan,storage,util,warranty}.c lib/number.c
. "${HARNESS%/*}/../isolate.sh"
isolate main stdout stderr read getchar putchar printf puts getenv isatty random
$CC $CFLAGS "$HARNESS" ./*.o $DRIVER -o "$OUT"
