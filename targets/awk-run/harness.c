/* Runs an awk program over a few fixed records, within a budget of steps and memory.
 * Every file and pipe that it opens reads those records or discards what is written. */
#define _GNU_SOURCE
#include <stdio.h>
#include <time.h>

#include "../budget.h"
#include "../restart.h"
#include "../sink.h"

enum { MAX_STEPS = 2000, MAX_LIVE_BYTES = 1 << 19 };

static char RECORDS[] = "apple 3 1.5\npear,12,x=y\n\n  Plum\t-7 /a/b\n";

int host_main(int count, char **arguments);

FILE *host_stdin, *host_stdout, *host_stderr;
char **host_environ;
static FILE *readable, *writable;

__attribute__((constructor)) static void open_streams(void) {
  host_stdin = fmemopen(RECORDS, strlen(RECORDS), "r");
  readable = fmemopen(RECORDS, strlen(RECORDS), "r");
  host_stdout = open_sink();
  host_stderr = open_sink();
  writable = open_sink();
}

FILE *host_fopen(const char *path, const char *mode) {
  rewind(readable);
  return *mode == 'r' ? readable : writable;
}

FILE *host_popen(const char *command, const char *mode) { return host_fopen(command, mode); }

FILE *host_freopen(const char *path, const char *mode, FILE *stream) { return stream; }

int host_fclose(FILE *stream) { return 0; }

int host_pclose(FILE *stream) { return 0; }

int host_fcntl(int descriptor, int command, ...) { return 0; }

int host_system(const char *command) { return 0; }

time_t host_time(time_t *unused) { return 0; }

char *host_setlocale(int category, const char *name) { return "C"; }

int host_sigaction(int number, const void *action, void *old_action) { return 0; }

static void interpret(const uint8_t *program, size_t size) {
  char *arguments[] = {"awk", "--", budget_strndup((const char *)program, size), NULL};
  char variable[] = "COUNT=3";
  host_environ = (char *[]){variable, NULL};
  host_main(3, arguments);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  restore_variables();
  rewind(host_stdin);
  run_within(MAX_STEPS, MAX_LIVE_BYTES, interpret, data, size);
  return 0;
}
