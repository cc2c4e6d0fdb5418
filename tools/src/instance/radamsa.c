/* Gives libradamsa.so the part of radamsa's command line that fpctl uses:
 *
 *     radamsa -s SEED -n COUNT -o FOLDER/%n FILE...
 *
 * With no argument it only tells, by its exit code, whether the library can be loaded. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SEED = 2, COUNT = 4, PATTERN = 6, FIRST_FILE = 7, MAX_INPUT_BYTES = 1 << 20 };

int main(int argc, char **argv) {
  static unsigned char input[MAX_INPUT_BYTES], output[MAX_INPUT_BYTES];
  void *library = dlopen("libradamsa.so", RTLD_NOW);
  if (!library) return 1;
  void (*start)(void) = dlsym(library, "radamsa_init");
  size_t (*mutate)(unsigned char *, size_t, unsigned char *, size_t, unsigned) = dlsym(library, "radamsa");
  if (!start || !mutate) return 1;
  if (argc <= FIRST_FILE) return 0;
  start();
  unsigned seed = strtoul(argv[SEED], NULL, 10);
  for (int number = 1; number <= atoi(argv[COUNT]); number++) {
    char path[4096];
    snprintf(path, sizeof path, "%.*s%d", (int)strlen(argv[PATTERN]) - 2, argv[PATTERN], number);
    FILE *parent = fopen(argv[FIRST_FILE + number % (argc - FIRST_FILE)], "rb");
    if (!parent) return 1;
    size_t bytes = mutate(input, fread(input, 1, sizeof input, parent), output, sizeof output, seed + number);
    FILE *mutant = fopen(path, "wb");
    if (!mutant || fwrite(output, 1, bytes, mutant) != bytes || fclose(mutant) || fclose(parent)) return 1;
  }
  return 0;
}
