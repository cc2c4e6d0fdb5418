/* A parser with a bug for each kind of fuzzer. -DHARNESS leaves out main. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static int *volatile nowhere;
static volatile int seen;

/* A flipped bit of the seed "plain words to begin with" is enough for this. */
__attribute__((noinline)) void read_high_byte(const uint8_t *data, size_t size) {
  if (size > 8 && size < 99 && !memcmp(data, "pl", 2) && (data[3] | data[5] | data[7] | data[8]) > 127) *nowhere = 1;
}

/* This takes the words of the binary, or the operands of the comparison. */
__attribute__((noinline)) void read_keyword(const uint8_t *data, size_t size) {
  for (size_t at = 0; at + 8 <= size; at++)
    if (!strncmp((const char *)data + at, "quokkazu", 8)) *nowhere = 2;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size > 1 && data[0] == 'A') seen = data[1] == 'B' ? 1 : size > 40 ? 2 : 3;
  if (size == 4 && !memcmp(data, "LOOP", 4))
    for (;;) seen++;
#ifdef KEYWORD
  read_keyword(data, size);
#else
  read_high_byte(data, size);
#endif
  return 0;
}

#ifndef HARNESS
int main(int argc, char **argv) {
  static uint8_t data[4096];
  FILE *file = argc > 1 ? fopen(argv[1], "rb") : stdin;
  return file ? LLVMFuzzerTestOneInput(data, fread(data, 1, sizeof data, file)) : 1;
}
#endif
