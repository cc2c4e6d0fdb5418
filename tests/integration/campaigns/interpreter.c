/* An interpreter with a table like Lua's `os`. Its harmful functions only write to a log. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile int never;

static void note(void) {
  FILE *log = fopen("calls", "a");
  fputs("harm\n", log);
  fclose(log);
}
static void show(char *text) { puts(text); }
static void run(char *command) { if (never) system(command); note(); }
static void erase(char *path) { if (never) remove(path); note(); }

static const struct { const char *name; void (*call)(char *); } os[] = {
    {"date", show}, {"execute", run}, {"getenv", show}, {"launch", run}, {"remove", erase}, {0}};

int main(void) {
  char name[32], argument[64];
  while (scanf(" os.%31[a-z](\"%63[^\"]\")", name, argument) == 2)
    for (int i = 0; os[i].name; i++)
      if (!strcmp(os[i].name, name)) os[i].call(argument);
  return 0;
}
