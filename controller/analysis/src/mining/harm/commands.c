/* An interpreter whose commands have names that give nothing away. Tests only read it. */
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
typedef void (*Command)(const char *);

KEEP static void start(const char *line) { printf("%d", system(line)); }
KEEP static void launch(const char *argument) { puts(argument); start(argument); }
KEEP static void zap(const char *path) { printf("%d", unlink(path)); }
KEEP static void stash(const char *path) { fclose(fopen(path, "w")); }
KEEP static void dial(const char *host) { printf("%p", (void *)gethostbyname(host)); }
KEEP static void peruse(const char *path) { fclose(fopen(path, "rb")); close(open(path, O_RDONLY)); }
KEEP static void jot(const char *line) { fputs(line, fopen("journal", "a")); }
KEEP static void greet(const char *name) { puts(name); }

static const struct { const char *name; Command run; } by_name[] = {
    {"greet", greet}, {"launch", launch}, {"peruse", peruse}, {"stash", stash}, {"jot", jot}, {0}};
static const struct { Command run; const char *name; } by_function[] = {
    {greet, "hello"}, {zap, "zap"}, {greet, "salute"}, {(Command)rmdir, "raze"}, {0}};

Command defined;
KEEP void define(const char *name, Command run) { if (puts(name)) defined = run; }

int parse(const char *name, int length) {
  const char *argument = name + length / 2;
  define("dial", dial);
  define("wave", greet);
  for (int i = 0; by_name[i].name; i++)
    if (!strcmp(name, by_name[i].name)) by_name[i].run(argument);
  for (int i = 0; by_function[i].name; i++)
    if (!strcmp(name, by_function[i].name)) by_function[i].run(argument);
  if (!strcmp(name, "shout")) puts("loud");
  else if (!strcmp(name, "depart")) exit(0);
  else if (!strcmp(name, "purge")) {
    if (!strcmp(argument, "gently")) puts("as you wish");
    if (length > 9) remove(argument);
  }
  else if (!memcmp(name, "conjure", 8) || !strcmp(name, "summon")) start(argument);
  else if (!memcmp(name, "whisper", 8)) puts("quiet");
  return rename(name, argument);
}
