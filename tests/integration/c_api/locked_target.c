/* Aborts on one word. Only its hash is here, so no fuzzer can learn it from the binary. */

#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define WORD_LEN 15
#define WORD_FNV1A 0xd9e9c2e4df3a41cu

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len) {
  for (size_t start = 0; start + WORD_LEN <= len; start++) {
    uint64_t hash = 0xcbf29ce484222325u;
    for (size_t at = 0; at < WORD_LEN; at++)
      hash = (hash ^ data[start + at]) * 0x100000001b3u;
    if (hash == WORD_FNV1A)
      abort();
  }
  return 0;
}

#ifdef __AFL_COMPILER
int main(void) {
  static uint8_t input[4096];
  ssize_t len = read(STDIN_FILENO, input, sizeof input);
  return LLVMFuzzerTestOneInput(input, len > 0 ? (size_t)len : 0);
}
#endif
