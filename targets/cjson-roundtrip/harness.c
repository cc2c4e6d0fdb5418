/* Parses JSON, copies it, prints it both ways, minifies it and parses the results. */
#include <stddef.h>
#include <stdint.h>

#include "cJSON.h"

static void reparse(const cJSON *original, char *text) {
  if (!text) return;
  cJSON_Minify(text);
  cJSON *again = cJSON_Parse(text);
  /* Not asserted: duplicate keys and infinite numbers make honest round trips differ. */
  cJSON_Compare(original, again, 1);
  cJSON_Delete(again);
  cJSON_free(text);
}

/* cJSON_Compare walks each object from both sides, so its time doubles with every level. */
static int nests_deeper_than(const cJSON *item, int levels) {
  for (const cJSON *child = item->child; child; child = child->next)
    if (levels == 0 || nests_deeper_than(child, levels - 1)) return 1;
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  cJSON *document = cJSON_ParseWithLength((const char *)data, size);
  if (!document) return 0;
  cJSON *copy = cJSON_Duplicate(document, 1);
  const cJSON *reference = nests_deeper_than(document, 8) ? NULL : document;
  reparse(reference, cJSON_Print(copy));
  reparse(reference, cJSON_PrintUnformatted(copy));
  cJSON_Delete(copy);
  cJSON_Delete(document);
  return 0;
}
