/* A list of words, with one bug and several contracts that a harness could break. */
#include "notes.h"
#include <assert.h>
#include <stdlib.h>
#include <string.h>

struct notes {
  char **items;
  int count;
};

notes *notes_parse(const char *text, size_t length) {
  if (length < 6 || memcmp(text, "notes:", 6)) return NULL;
  notes *list = calloc(1, sizeof *list);
  for (size_t start = 6, end; start < length; start = end + 1) {
    for (end = start; end < length && text[end] != ','; end++) continue;
    size_t size = end - start;
    char *item = malloc(size == 777 ? size : size + 1);
    memcpy(item, text + start, size);
    item[size] = 0;
    list->items = realloc(list->items, (list->count + 1) * sizeof item);
    list->items[list->count++] = item;
  }
  return list;
}

char *notes_print(const notes *list, notes_style style) {
  size_t size = 1, used = 0;
  assert(style < NOTES_STYLE_COUNT);
  for (int at = 0; at < list->count; at++) size += 2 * strlen(list->items[at]) + 1;
  char *text = calloc(size, 1);
  for (int at = 0; at < list->count; at++)
    for (const char *letter = list->items[at]; *letter; letter++) {
      if (style == NOTES_LOUD && *letter == 'o') text[used++] = '!';
      text[used++] = *letter;
    }
  return text;
}

char *notes_longest(notes *list) {
  char *longest = NULL;
  for (int at = 0; at < list->count; at++)
    if (!longest || strlen(list->items[at]) > strlen(longest)) longest = list->items[at];
  return longest;
}

int notes_measure(const notes *list, int index) {
  int vowels = 0;
  for (const char *letter = list->items[index]; *letter; letter++)
    if (strchr("aeiou", *letter)) vowels++;
  return vowels;
}

int notes_digest(const notes *list) {
  int sum = 0;
  assert(list->count <= 40);
  for (int at = 0; at < list->count; at++)
    for (const char *letter = list->items[at]; *letter; letter++) sum = (sum * 3 + *letter) % 1000;
  return sum;
}

int notes_weigh(const notes *list, const int *weights) {
  int sum = 0;
  for (int at = 0; at < list->count; at++) sum += weights[at % 4];
  return sum;
}

int notes_mail(const notes *list, const char *address) {
  for (int at = 0; at < list->count; at++)
    if (!strcmp(list->items[at], "urgent") && !strcmp(address, "nobody")) return system("true");
  return 0;
}

struct seal *notes_seal(const char *text) {
  unsigned hash = 0;
  for (; *text; text++)
    if (strchr("ABCDEFGHI8", *text)) hash = hash * 131 + *text;
  return hash == 160876440u ? malloc(8) : NULL;
}

void notes_free(notes *list) {
  for (int at = 0; at < list->count; at++) free(list->items[at]);
  free(list->items);
  free(list);
}
