# source: libxkbcommon
echo '#define _GNU_SOURCE 1
#define HAVE_UNISTD_H 1
#define HAVE_STRNDUP 1
#define HAVE_SECURE_GETENV 1
#define HAVE___BUILTIN_EXPECT 1
#define DFLT_XKB_CONFIG_ROOT ""
#define DFLT_XKB_CONFIG_EXTRA_PATH ""
#define DEFAULT_XKB_RULES ""
#define DEFAULT_XKB_MODEL ""
#define DEFAULT_XKB_LAYOUT ""
#define DEFAULT_XKB_VARIANT NULL
#define DEFAULT_XKB_OPTIONS NULL' >config.h
bison --defines=parser.h -o parser.c -p _xkbcommon_ src/xkbcomp/parser.y
# Without HAVE_ASPRINTF the library brings its own, which allocates within the budget.
redirects=$(for name in malloc calloc realloc free strdup strndup; do echo "-D$name=budget_$name"; done)
printf '%s\n' parser.c src/xkbcomp/*.c src/{atom,context,context-priv,keymap,keymap-priv,keysym,keysym-utf,state,text,utf8,utils}.c |
  xargs -P"$(nproc)" -I{} sh -c "$CC $CFLAGS -w -I. -Isrc -Iinclude $(echo $redirects) -c {} -o {}.o"
$CC $CFLAGS -Iinclude "$HARNESS" parser.c.o src/*.o src/xkbcomp/*.o $DRIVER -o "$OUT"
