/* A persistent target that reads "SPEC", then records of: length, type, payload, CRC-32 of the
 * payload alone. Its code for a record lies behind the checksum. */
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define RECORD_OVERHEAD 6

static volatile int state;

/* Not instrumented, so that its loop counts fill no queue. */
__attribute__((no_sanitize("coverage"))) static int is_intact(const unsigned char *at, size_t len) {
  uint32_t crc = ~0u;
  while (len--) {
    crc ^= *at++;
    for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (0xedb88320 & -(crc & 1));
  }
  return ~crc == ((uint32_t)at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3]);
}

static void run(const unsigned char *at, size_t len) {
  const unsigned char *end = at + len;
  if (len < 4 || memcmp(at, "SPEC", 4)) return;
  for (at += 4; end - at >= RECORD_OVERHEAD; at += RECORD_OVERHEAD + at[0]) {
    if (at[0] > end - at - RECORD_OVERHEAD || !is_intact(at + 2, at[0])) return;
    if (at[1] == 0x51) state = 1;
    if (at[1] == 0x52) state = 2;
    if (at[1] == 0x53) state = 3;
  }
}

__AFL_FUZZ_INIT();

int main(void) {
  __AFL_INIT();
  const unsigned char *input = __AFL_FUZZ_TESTCASE_BUF;
  while (__AFL_LOOP(100000)) run(input, __AFL_FUZZ_TESTCASE_LEN);
  return 0;
}
