/* A small target: reads the file in argv[1], or stdin.
 * Words that it holds as strings open new code. An input that begins with CRASH aborts it,
 * and with TARGET_IS_FRAGILE set so does any that is not ASCII. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile int state;

/* The word quokkazu appears nowhere in the binary, so only a recipe can supply it. */
static void open_hashed_gate(const unsigned char *window) {
  uint64_t hash;
  memcpy(&hash, window, sizeof hash);
  hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15;
  hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15;
  if (hash == 0x9d45772b6705cf45) state = 1;
}

int main(int argc, char **argv) {
  unsigned char input[512];
  ssize_t len = read(argc > 1 ? open(argv[1], O_RDONLY) : STDIN_FILENO, input, sizeof input);
  if (len < 1) return 1;
  /* Hashed, so that only a seed crashes here. */
  unsigned sum = 0;
  for (int at = 0; at < 5 && at < len; at++) sum = sum * 131 + input[at];
  if (sum == ((('C' * 131u + 'R') * 131 + 'A') * 131 + 'S') * 131 + 'H') abort();
  if (getenv("TARGET_IS_FRAGILE"))
    for (ssize_t at = 0; at < len; at++)
      if (input[at] > 127) abort();
  if (len % 2) state = 2;
  if (memmem(input, len, "chestnut", 8)) state = 3;
  if (memmem(input, len, "hazelnut", 8)) state = 4;
  for (ssize_t at = 0; at + 8 <= len; at++) open_hashed_gate(input + at);
  return 0;
}
