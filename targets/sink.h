/* A stream that discards what is written to it, with no system call. Needs _GNU_SOURCE. */
#include <stdio.h>

static ssize_t discard(void *cookie, const char *bytes, size_t size) { return size; }

static FILE *open_sink(void) { return fopencookie(NULL, "w", (cookie_io_functions_t){.write = discard}); }
