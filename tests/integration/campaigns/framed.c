/* A target that crashes on any input which post_processor.c has not seen. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__AFL_FUZZ_INIT();

static volatile int depth;

int main(void) {
  __AFL_INIT();
  const unsigned char *input = __AFL_FUZZ_TESTCASE_BUF;
  while (__AFL_LOOP(100000)) {
    size_t len = __AFL_FUZZ_TESTCASE_LEN;
    if (len < 7 || memcmp(input, "framed:", 7)) abort();
    if (len > 20000) depth++;
    if (memchr(input, '(', len)) depth--;
  }
  return 0;
}
