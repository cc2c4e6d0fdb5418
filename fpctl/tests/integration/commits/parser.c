/* The program of the generated histories. Each commit's bugs.h says which bugs it has. */
#include "bugs.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef BROKEN
#error this commit does not build
#endif

static void copy_name(const char *line) {
  char *name = malloc(8);
#ifdef OVERFLOW
  for (size_t at = 0; line[at]; at++) name[at] = line[at];
#endif
  free(name);
}

static void read_header(void) {
  volatile char *header = malloc(8);
  free((char *)header);
#ifdef STALE
  header[0];
#endif
}

static void count_items(void) {
  volatile int counts[2] = {0}, last = 2;
#ifdef COUNT
  counts[last] = 1;
#endif
}

/* Fails on one run in FLAKY, so that the bug is flaky and the test is not. */
static void race(void) {
#ifdef FLAKY
  FILE *runs = fopen("runs", "a");
  fputc('.', runs);
  long run = ftell(runs);
  fclose(runs);
  if (run % FLAKY == 0) copy_name("a name that is too long");
#endif
}

int main(int count, char **words) {
  char line[64] = "";
#ifdef WARNING
  volatile int sum = 0x7fffffff;
  sum += count;
#endif
  FILE *input = count > 1 ? fopen(words[1], "r") : stdin;
  if (!input || !fgets(line, sizeof line, input)) return 1;
  if (line[0] == 'N') read_header(), copy_name(line);
  if (line[0] == 'C') count_items();
  if (line[0] == 'B') copy_name(line), count_items();
  if (line[0] == 'R') race();
#ifdef HANG
  if (line[0] == 'H') pause();
#endif
#ifdef LEAK
  for (int i = 0; i < 9; i++) words[0] = malloc(9);
#endif
  return 0;
}
