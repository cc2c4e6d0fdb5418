/* A parser that hides its vocabulary in each of the ways that mining must see through. */
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline))

static const char packed[] = "REPEATTACHECKEYIELDELETE";
static const uint16_t offsets[] = {0, 4, 8, 12, 14, 18};
static const uint8_t lengths[] = {6, 6, 5, 3, 5, 6};
static const uint8_t numbers[] = {'q', 'z', 'j', 'x', 0, 200, 3, 150, 7, 9, 250, 1};
static const char months[][8] = {"january", "march", "june", "august"};
static const struct { const char *name; int size; const char *unit; } fields[] = {
    {"width", 1, "pixel"}, {"angle", 2, "degree"}, {"delay", 3, "second"}, {"mass", 4, "gram"}};

KEEP int keyword(const char *p, int n) {
  for (int i = 0; i < n; i++)
    if (!memcmp(p, packed + offsets[i], lengths[i])) return i;
  return -1;
}

KEEP int section(const char *p) {
  if (p[0] == '[' && p[1] == 'B' && p[2] == 'O' && p[3] == 'D' && p[4] == 'Y') return puts("saw one");
  if (!memcmp(p, "<!STANDALONE", 12)) return puts("saw another");
  return 0;
}

KEEP int chunk(const char *p) {
  uint32_t tag;
  memcpy(&tag, p, 4);
  switch (__builtin_bswap32(tag)) {
  case 0x48454144: return puts("the head is missing");
  case 0x7461494c: return putchar(1);
  case 0x6d694444: return fflush(stdout);
  case 0xc0ffee42: return getchar();
  }
  return 0;
}

KEEP int hidden(const char *p) { return strstr(p, "treasure") ? puts("found it all") : 0; }

KEEP int gate(const char *p) {
  if (strstr(p, "sesame")) return hidden(p) + 1;
  return 0;
}

KEEP int orphan(const char *p) { return strstr(p, "lonely") ? puts("never called") : 0; }

int parse(const char *p, int n) {
  assert(n != 77777);
  if (getenv("SAMPLE_DEBUG")) printf("SELECT %s FROM t;", p);
  if (n > 90) printf("error: the input %s is too long", p);
  if (n > 80) puts(months[n & 3]), puts(fields[n & 3].name), puts(fields[n & 3].unit);
  if (n > 70) puts("src/parser.c"), fwrite(numbers, 1, n & 7, stdout);
  return keyword(p, n % 7) + section(p) + chunk(p) + gate(p);
}
