/* A typesetter for a small page language, with four planted bugs (see docs/reference/targets.md).
 *
 *   statement = keyword [ "(" { number | string } ")" ] [ "{" { statement } "}" ]
 */
#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Keeps each bug's function in backtraces of optimised builds. */
#define OWN_FRAME __attribute__((noinline, disable_tail_calls))

enum { PAGE_SIZE = 4096, MAX_NESTING = 32, MAX_SECTIONS = 6, MAX_DIGITS = 9 };

enum keyword { TITLE, PRINT, SECTION, NEWLINE, UPPERCASE, SHORTEN, INDENT, REMEMBER, RECALL, DISCARD, UNKNOWN };

static const char *const KEYWORDS[UNKNOWN] = {
    "title", "print", "section", "newline", "uppercase", "shorten", "indent", "remember", "recall", "discard",
};

struct parser {
  const char *next, *end;
};

struct arguments {
  uint32_t number;
  const char *text;
  uint32_t length;
};

struct style {
  char bullet;
};

struct page {
  char *bytes;
  size_t used;
  char *note;
  uint32_t note_length;
  bool owns_note;
  size_t open_sections;
  size_t section_starts[MAX_SECTIONS];
  const struct style *style;
};

/* Skips white space and # comments, and returns the next byte, or -1 at the end. */
static int peek(struct parser *parser) {
  for (bool in_comment = false; parser->next < parser->end; parser->next++) {
    unsigned char byte = *parser->next;
    in_comment = byte == '#' || (in_comment && byte != '\n');
    if (!in_comment && !isspace(byte)) return byte;
  }
  return -1;
}

static bool accept(struct parser *parser, char wanted) {
  if (peek(parser) != wanted) return false;
  parser->next++;
  return true;
}

static enum keyword parse_keyword(struct parser *parser) {
  const char *word = parser->next;
  while (parser->next < parser->end && isalpha((unsigned char)*parser->next)) parser->next++;
  size_t length = parser->next - word;
  enum keyword keyword = TITLE;
  while (keyword < UNKNOWN && (strlen(KEYWORDS[keyword]) != length || memcmp(KEYWORDS[keyword], word, length)))
    keyword++;
  return keyword;
}

/* Digits past the ninth are read and ignored. */
static uint32_t parse_number(struct parser *parser) {
  uint32_t number = 0;
  for (size_t digits = 0; parser->next < parser->end && isdigit((unsigned char)*parser->next); parser->next++)
    if (digits++ < MAX_DIGITS) number = number * 10 + (*parser->next - '0');
  return number;
}

static bool parse_arguments(struct parser *parser, struct arguments *arguments) {
  if (!accept(parser, '(')) return true;
  while (!accept(parser, ')')) {
    if (isdigit(peek(parser))) {
      arguments->number = parse_number(parser);
    } else if (accept(parser, '"')) {
      const char *quote = memchr(parser->next, '"', parser->end - parser->next);
      if (!quote) return false;
      arguments->text = parser->next;
      arguments->length = quote - parser->next;
      parser->next = quote + 1;
    } else {
      return false;
    }
  }
  return true;
}

static bool fits(const struct page *page, size_t length) { return page->used + length <= PAGE_SIZE; }

/* Trusts its callers to have checked the room. Bugs 1 and 2 both end here. */
OWN_FRAME static void put(struct page *page, const char *text, uint32_t length) {
  memcpy(page->bytes + page->used, text, length);
  page->used += length;
}

static void print(struct page *page, const char *text, uint32_t length) {
  if (fits(page, length)) put(page, text, length);
}

static void uppercase(struct page *page, const struct arguments *arguments) {
  for (uint32_t i = 0; i < arguments->length && fits(page, 1); i++)
    page->bytes[page->used++] = toupper((unsigned char)arguments->text[i]);
}

OWN_FRAME static void shorten(struct page *page, const struct arguments *arguments) {
  if (!fits(page, arguments->length)) return;
  /* BUG 1: dropping more bytes than the text has wraps the length around. */
  put(page, arguments->text, arguments->length - arguments->number);
}

OWN_FRAME static void indent(struct page *page, const struct arguments *arguments) {
  if (!fits(page, arguments->length)) return;
  /* BUG 2: the check above leaves out the indentation. */
  page->used += arguments->number;
  put(page, arguments->text, arguments->length);
}

OWN_FRAME static void open_section(struct page *page, const struct arguments *arguments) {
  /* BUG 3: only MAX_NESTING bounds the index, so the seventh level overwrites `style`. */
  size_t *start = page->section_starts + page->open_sections++;
  *start = page->used;
  char bullet = page->style->bullet;
  print(page, &bullet, 1);
  print(page, arguments->text, arguments->length);
}

static void close_section(struct page *page) {
  if (page->used > page->section_starts[--page->open_sections]) print(page, "\n", 1);
}

static void discard(struct page *page) {
  /* BUG 4: `note` is left dangling, and recall() goes by it. */
  if (page->owns_note) free(page->note);
  page->owns_note = false;
}

static void remember(struct page *page, const struct arguments *arguments) {
  discard(page);
  page->note = strndup(arguments->text, arguments->length);
  page->note_length = strlen(page->note);
  page->owns_note = true;
}

OWN_FRAME static void recall(struct page *page) {
  if (!page->note) return;
  for (uint32_t i = 0; i < page->note_length && fits(page, 1); i++) page->bytes[page->used++] = page->note[i];
}

static void execute(struct page *page, enum keyword keyword, const struct arguments *arguments) {
  switch (keyword) {
    case TITLE:
      uppercase(page, arguments);
      print(page, "\n\n", 2);
      break;
    case PRINT: print(page, arguments->text, arguments->length); break;
    case SECTION: open_section(page, arguments); break;
    case NEWLINE: print(page, "\n", 1); break;
    case UPPERCASE: uppercase(page, arguments); break;
    case SHORTEN: shorten(page, arguments); break;
    case INDENT: indent(page, arguments); break;
    case REMEMBER: remember(page, arguments); break;
    case RECALL: recall(page); break;
    case DISCARD: discard(page); break;
    case UNKNOWN: break;
  }
}

/* Runs statements up to a closing brace or the end. Returns false at a syntax error. */
static bool run_block(struct parser *parser, struct page *page, int depth) {
  if (depth > MAX_NESTING) return false;
  while (peek(parser) != -1 && peek(parser) != '}') {
    struct arguments arguments = {.text = ""};
    enum keyword keyword = parse_keyword(parser);
    if (keyword == UNKNOWN || !parse_arguments(parser, &arguments)) return false;
    execute(page, keyword, &arguments);
    if (accept(parser, '{') && !(run_block(parser, page, depth + 1) && accept(parser, '}'))) return false;
    if (keyword == SECTION) close_section(page);
  }
  return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const struct style plain = {'*'};
  struct parser parser = {(const char *)data, (const char *)data + size};
  struct page page = {.bytes = malloc(PAGE_SIZE), .style = &plain};
  run_block(&parser, &page, 0);
  discard(&page);
  free(page.bytes);
  return 0;
}
