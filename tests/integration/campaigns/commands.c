/* Reads statements such as `open 1 ;`. It knows its keywords only by their hashes. */
#include <stdio.h>

static unsigned hash(const char *word) {
  unsigned sum = 0;
  while (*word) sum = sum * 31 + (unsigned char)*word++;
  return sum;
}

__attribute__((noinline)) static int refuse(void) { return puts("refused") < 0; }

int main(void) {
  char keyword[16], end;
  int number, fields;
  while ((fields = scanf(" %15[a-z] %i %c", keyword, &number, &end)) != EOF) {
    if (fields != 3 || end != ';') return refuse();
    switch (hash(keyword)) {
    case 0x34264au: printf("open %d\n", number); break;
    case 0x5a5ddf8u: fputs("close\n", stdout); break;
    case 0xcb1dc211u: putchar('!'); break;
    default: return refuse();
    }
  }
  return 0;
}
