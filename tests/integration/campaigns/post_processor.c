/* A mutator that only post-processes. It answers from its own buffer, with a header that
 * framed.c insists on, and so its answer is longer than its input. */
#include <stdlib.h>
#include <string.h>

#define HEADER "framed:"
#define HEADER_LEN (sizeof HEADER - 1)

void *afl_custom_init(void *afl, unsigned seed) { return malloc(2 << 20); }

size_t afl_custom_post_process(char *own, char *input, size_t len, char **output) {
  size_t added = len >= HEADER_LEN && !memcmp(input, HEADER, HEADER_LEN) ? 0 : HEADER_LEN;
  memmove(own + added, input, len);
  memcpy(own, HEADER, HEADER_LEN);
  *output = own;
  return len + added;
}

void afl_custom_deinit(void *own) { free(own); }
