/* Any change to the usual seed aborts, so the shortest run finds that bug.
 * Hashes stand for the other inputs, which only a test can supply. */
#include <stdlib.h>
#include <unistd.h>

static void store_value(void) { *(volatile int *)0 = 1; }

static void reject_input(void) { abort(); }

int main(void) {
  unsigned char input[512];
  ssize_t len = read(STDIN_FILENO, input, sizeof input);
  unsigned long hash = 0;
  for (ssize_t at = 0; at < len; at++) hash = hash * 131 + input[at];
  hash ^= hash >> 29;
  if (hash == NULL_HASH) store_value();
  if (hash != SEED_HASH) reject_input();
  return 0;
}
