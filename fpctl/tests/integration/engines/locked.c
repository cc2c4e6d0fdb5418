/* A bug behind arithmetic, whose operands never appear in the input.
 *
 * With -DSOLVER it is instead a stand-in for this program's SymCC build: it keeps to SymCC's
 * interface, and undoes the arithmetic as a solver would. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FACTOR 0x9e3779b97f4a7c15u
#define WANTED 0x0123456789abcdefu

int main(int argc, char **argv) {
  uint64_t key;
  char data[4096];
  size_t size = fread(data, 1, sizeof data, argc > 1 ? fopen(argv[1], "rb") : stdin);
  if (size < sizeof key) return 0;
#ifdef SOLVER
  const char *symbolic = getenv("SYMCC_INPUT_FILE");
  if (argc > 1 ? !symbolic || strcmp(symbolic, argv[1]) : symbolic != NULL) return 0;
  uint64_t inverse = FACTOR;
  for (int i = 0; i < 5; i++) inverse *= 2 - FACTOR * inverse;
  key = WANTED * inverse;
  key ^= key >> 32;
  char path[4096];
  snprintf(path, sizeof path, "%s/000000", getenv("SYMCC_OUTPUT_DIR"));
  fwrite(memcpy(data, &key, sizeof key), 1, size, fopen(path, "wb"));
#else
  memcpy(&key, data, sizeof key);
  /* The optimiser would otherwise undo the product by itself. */
  volatile uint64_t mixed = (key ^ key >> 32) * FACTOR;
  if (mixed == WANTED) abort();
#endif
  return 0;
}
