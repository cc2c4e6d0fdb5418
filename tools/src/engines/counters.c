/* Preloaded into a libFuzzer harness that runs one file, so that afl-showmap and afl-cmin get its
 * edges. Outside AFL++ it does nothing. */
#define _GNU_SOURCE
#include "counters.h"
#include "forkserver.h"

static uint8_t *map;
static size_t map_bytes;

__attribute__((constructor)) static void start(void) {
  if (!(map = attach("__AFL_SHM_ID", &map_bytes))) return;
  find_counters();
  /* afl-showmap takes the first byte for a sign of life, and not for an edge. */
  if (counter_bytes && counter_bytes + 1 < map_bytes) map_bytes = counter_bytes + 1;
  leave_environment();
  serve_forks(map_bytes, 0, NULL);
}

/* libFuzzer clears the counters before the input, so they now hold that input's edges. */
__attribute__((destructor)) static void report(void) {
  for (size_t module = 0, edge = 0; map && module < counted_modules; module++)
    for (size_t i = 0; i < counters[module].bytes; i++, edge++)
      if (counters[module].start[i]) map[1 + edge % (map_bytes - 1)] = counters[module].start[i];
}
