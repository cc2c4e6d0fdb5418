/* Compares a number that the input spells in decimal. The binary holds it in no such form. */
#include <stdio.h>
#include <stdlib.h>

#define SERIAL 73519846201

static volatile int sink;

static void unlock(void) { sink = 1; }

int main(int argc, char **argv) {
  char text[256] = {0};
  fread(text, 1, sizeof text - 1, fopen(argv[1], "r"));
  for (char *at = text; *at; at++)
    if (strtoll(at, NULL, 10) == SERIAL) unlock();
  return 0;
}
