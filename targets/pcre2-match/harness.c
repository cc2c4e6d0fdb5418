/* Compiles the input as a pattern and matches it against fixed subjects. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <stdint.h>

#include "pcre2.h"

enum { MAX_PATTERN_BYTES = 4096, MATCH_LIMIT = 500, DEPTH_LIMIT = 100, HEAP_LIMIT_KIB = 1024 };

static const char *const SUBJECTS[] = {
    "",
    "aaabbc abab 2041-07-19",
    "Tea_for (two),\t$3.50\r\nend\n",
    "caf\u00e9 \u03a9\u03bc e\u0301 \u65e5\u672c \U0001f600",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size > MAX_PATTERN_BYTES) return 0;
  int error;
  PCRE2_SIZE error_offset;
  /* \C can stop inside a UTF-8 character, which PCRE2 documents as undefined. */
  pcre2_code *pattern = pcre2_compile(data, size, PCRE2_NEVER_BACKSLASH_C, &error, &error_offset, NULL);
  if (!pattern) return 0;
  pcre2_match_context *limits = pcre2_match_context_create(NULL);
  pcre2_set_match_limit(limits, MATCH_LIMIT);
  pcre2_set_depth_limit(limits, DEPTH_LIMIT);
  pcre2_set_heap_limit(limits, HEAP_LIMIT_KIB);
  pcre2_match_data *groups = pcre2_match_data_create_from_pattern(pattern, NULL);
  for (size_t i = 0; i < sizeof SUBJECTS / sizeof *SUBJECTS; i++)
    pcre2_match(pattern, (PCRE2_SPTR)SUBJECTS[i], PCRE2_ZERO_TERMINATED, 0, 0, groups, limits);
  pcre2_match_data_free(groups);
  pcre2_match_context_free(limits);
  pcre2_code_free(pattern);
  return 0;
}
