/* A parser that is driven by a table, so that a half-right statement runs no code of its own. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KEYWORDS = 6, STATEMENTS = 3 };

static const char *keywords[KEYWORDS] = {"let", "show", "repeat", "times", "using", "counter"};
/* A capital letter is a keyword by its index, `n` is a name, and `v` a name or a number. */
static const char *statements[STATEMENTS] = {"An=v;", "Bv,v;", "CvDEFn;"};
static volatile int sink;

#define EVENT(name, value) \
  __attribute__((noinline)) static void name(void) { sink += value; }
EVENT(read_hex, 1)
EVENT(wrong_token, 2)
EVENT(early_end, 3)
EVENT(repeat, 4)

/* Returns the next token's letter or symbol, or 0 at the end. */
static int next_token(void) {
  char word[64], symbol;
  if (scanf(" %63[a-zA-Z0-9_]", word) != 1) return scanf("%c", &symbol) == 1 ? symbol : 0;
  if (word[0] == '0' && word[1] == 'x') read_hex();
  for (int i = 0; i < KEYWORDS; i++)
    if (!strcmp(keywords[i], word)) return 'A' + i;
  return isdigit(word[0]) ? 'v' : 'n';
}

int main(void) {
  for (int token; (token = next_token());) {
    if (token < 'A' || token >= 'A' + STATEMENTS) return wrong_token(), 0;
    for (const char *wanted = statements[token - 'A'] + 1; *wanted; wanted++) {
      int next = next_token();
      if (!next) return early_end(), 0;
      if ((next != *wanted) & ((next != 'n') | (*wanted != 'v'))) return wrong_token(), 0;
    }
    if (token == 'C') repeat();
  }
  return 0;
}
