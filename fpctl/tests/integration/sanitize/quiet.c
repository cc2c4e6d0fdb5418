/* Its mistakes do not crash it without a sanitizer. They hide behind hashes, so that only a seed
 * reaches them, but for the one that the variable MUTANTS_OVERFLOW opens to any other input. */

#include <stdio.h>
#include <stdlib.h>

static unsigned long add(unsigned long hash, int byte) { return (hash ^ byte) * 0x100000001b3; }

static unsigned long hash_of(const char *text) {
  unsigned long hash = 7;
  while (*text) hash = add(hash, *text++);
  return hash;
}

/* Many blocks, so that no stale pointer on the stack can hide them all. */
static void leak(void) {
  for (int i = 0; i < 9; i++) *(volatile char *)malloc(40) = 1;
}

int main(void) {
  unsigned long hash = 7;
  int first = getchar();
  for (int byte = first; byte != EOF; byte = getchar()) hash = add(hash, byte);
  volatile char *block = malloc(8);
  volatile char sink = 0;
  if (hash == hash_of("overflow") || (getenv("MUTANTS_OVERFLOW") && first != 'p')) sink = block[9];
  if (hash == hash_of("uninitialised") && block[0]) sink = 1;
  if (hash == hash_of("leak")) leak();
  if (hash == hash_of("abort")) abort();
  free((void *)block);
  return 0;
}
