# source: jimtcl
# Only the core and extensions that compute are compiled: no aio, exec, file, load, package or socket code.
echo '#define HAVE_LONG_LONG 1
#define JIM_VERSION 81' >jim-config.h
echo '#define TCL_LIBRARY "."
#define TCL_PLATFORM_OS "linux"
#define TCL_PLATFORM_PLATFORM "unix"
#define TCL_PLATFORM_PATH_SEPARATOR ":"
#define HAVE_SYS_TIME_H 1
#define HAVE_UNISTD_H 1
#define JIM_MATH_FUNCTIONS 1
#define JIM_REFERENCES 1
#define JIM_REGEXP 1
#define jim_ext_namespace 1' >jimautoconf.h
# Jim has no step limit, so every script, command and regexp step reports to the harness.
sed -Ei '/^(int Jim_EvalObj|static int JimInvokeCommand|static int regmatch)\(.*\)$/{n;s/\{/{ void script_step(void); script_step();/}' \
  jim.c jimregexp.c
test "$(cat jim.c jimregexp.c | grep -c script_step)" = 3
redirects=$(for name in malloc realloc free strdup rand time clock; do echo "-D$name=script_$name"; done)
printf '%s\n' jim.c jimregexp.c utf8.c jim-{subcmd,format,array,namespace,pack,regexp,tclprefix}.c |
  xargs -n1 -P"$(nproc)" $CC $CFLAGS -I. $redirects -c
$CC $CFLAGS -I. "$HARNESS" ./*.o $DRIVER -lm -o "$OUT"
