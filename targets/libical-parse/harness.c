/* Parses a calendar, checks and prints it, and lists the first occurrences of its events. It finds no time zone file. */
#include <stdio.h>
#include <time.h>

#include "../budget.h"
#include "../restart.h"
#include "icalcomponent.h"
#include "icalparser.h"
#include "icalrestriction.h"

enum { MAX_STEPS = 500, MAX_LIVE_BYTES = 1 << 20, MAX_OCCURRENCES = 4, MAX_DEPTH = 4 };

FILE *host_fopen(const char *path, const char *mode) { return NULL; }

int host_access(const char *path, int mode) { return -1; }

time_t host_time(time_t *unused) { return 0; }

static void list_occurrences(icalcomponent *component, int depth) {
  icalcomponent_get_span(component);
  icalproperty *rule = icalcomponent_get_first_property(component, ICAL_RRULE_PROPERTY);
  icalrecur_iterator *dates =
      rule ? icalrecur_iterator_new(icalproperty_get_rrule(rule), icalcomponent_get_dtstart(component)) : NULL;
  for (int i = 0; dates && i < MAX_OCCURRENCES; i++) icalrecur_iterator_next(dates);
  if (depth == MAX_DEPTH) return;
  icalcompiter inner = icalcomponent_begin_component(component, ICAL_ANY_COMPONENT);
  for (; icalcompiter_deref(&inner); icalcompiter_next(&inner)) list_occurrences(icalcompiter_deref(&inner), depth + 1);
}

static void parse(const uint8_t *text, size_t size) {
  icalcomponent *calendar = icalparser_parse_string(budget_strndup((const char *)text, size));
  if (!calendar) return;
  icalcomponent_as_ical_string_r(calendar);
  icalrestriction_check(calendar);
  list_occurrences(calendar, 0);
  icalcomponent_free(calendar);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  restore_variables();
  run_within(MAX_STEPS, MAX_LIVE_BYTES, parse, data, size);
  return 0;
}
