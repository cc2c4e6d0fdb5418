/* Runs the harness once, on the file named by the argument or on standard input. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_INPUT_BYTES = 1 << 20 }; /* AFL++'s own limit. */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int main(int argc, char **argv) {
  static uint8_t buffer[MAX_INPUT_BYTES + 1];
  const char *name = argc > 1 ? argv[1] : "standard input";
  FILE *file = argc > 1 ? fopen(name, "rb") : stdin;
  size_t size = file ? fread(buffer, 1, sizeof buffer, file) : 0;
  if (!file || ferror(file)) {
    perror(name);
    return EXIT_FAILURE;
  }
  if (size > MAX_INPUT_BYTES) {
    fprintf(stderr, "%s: larger than 1 MiB\n", name);
    return EXIT_FAILURE;
  }
  /* A copy of the exact size lets AddressSanitizer see reads past the input. */
  uint8_t *input = memcpy(malloc(size), buffer, size);
  LLVMFuzzerTestOneInput(input, size);
  free(input);
  return EXIT_SUCCESS;
}
