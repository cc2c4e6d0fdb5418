/* Runs a bc program as if from standard input, within a budget of steps and memory. */
#define _GNU_SOURCE
#include "../budget.h"
#include "../restart.h"
#include "../sink.h"

enum { MAX_STEPS = 3000, MAX_LIVE_BYTES = 1 << 17 };

/* What the program's read() gets, again and again. */
static const char TYPED[] = "-12.5\n";

int host_main(int count, char **arguments);

FILE *host_stdout, *host_stderr;
static const uint8_t *unread;
static size_t unread_size, typed_count;

__attribute__((constructor)) static void open_streams(void) { host_stdout = host_stderr = open_sink(); }

ssize_t host_read(int descriptor, void *into, size_t size) {
  if (size > unread_size) size = unread_size;
  memcpy(into, unread, size);
  unread += size;
  unread_size -= size;
  return size;
}

int host_getchar(void) { return TYPED[typed_count++ % strlen(TYPED)]; }

int host_putchar(int byte) { return byte; }

int host_printf(const char *format, ...) { return 0; }

int host_puts(const char *text) { return 0; }

char *host_getenv(const char *name) { return NULL; }

int host_isatty(int descriptor) { return 0; }

long host_random(void) { return 1; }

static void interpret(const uint8_t *program, size_t size) {
  unread = program;
  unread_size = size;
  typed_count = 0;
  host_main(1, (char *[]){"bc", NULL});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  restore_variables();
  run_within(MAX_STEPS, MAX_LIVE_BYTES, interpret, data, size);
  return 0;
}
