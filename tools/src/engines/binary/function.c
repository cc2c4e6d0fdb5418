/* The harness for one function of a shared library. fpctl writes the library's path over the name
 * of the placeholder that this is linked to, so the result is an ordinary program that any tool can
 * run. It takes its input from the tracer, or else from the file that is named or standard input. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MAX_INPUT_BYTES = 1 << 20, OUTPUT_BYTES = 1 << 20, GUARD_BYTES = 1 << 20, MAX_ARGUMENTS = 6 };

/* fpctl writes the function's name and its arguments over this text, with spaces between them. */
char fuzzpilot_function_call[4096] = "FPCTL-FUNCTION-CALL";
extern const uint8_t *fuzzpilot_next_input(size_t *bytes) __attribute__((weak));

enum kind { NUMBER, DATA, STRING, SIZE, OUTPUT, OUTPUT_SIZE, OUTPUT_SIZE_POINTER, KINDS };
static const char *const words[KINDS] = {"", "data", "string", "size", "out", "out_size", "&out_size"};

static void fail(const char *what) {
  fprintf(stderr, "%s\n", what);
  exit(127);
}

/* The end of a buffer after which no memory is usable, so that going past it faults at once. */
static uint8_t *guarded_end(size_t bytes) {
  uint8_t *start = mmap(NULL, bytes + GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED || mprotect(start, bytes, PROT_READ | PROT_WRITE)) fail("there is no memory for the input");
  return start + bytes;
}

static const uint8_t *read_input(const char *path, size_t *bytes) {
  static uint8_t input[MAX_INPUT_BYTES];
  FILE *file = path ? fopen(path, "rb") : stdin;
  if (!file) fail("the input cannot be read");
  *bytes = fread(input, 1, sizeof input, file);
  return input;
}

int main(int argc, char **argv) {
  typedef uintptr_t word;
  word (*function)(word, word, word, word, word, word) = dlsym(RTLD_DEFAULT, strtok(fuzzpilot_function_call, " "));
  if (!function) fail(dlerror());
  enum kind kinds[MAX_ARGUMENTS] = {NUMBER};
  word arguments[MAX_ARGUMENTS] = {0};
  int is_terminated = 0;
  char *text;
  for (int i = 0; i < MAX_ARGUMENTS && (text = strtok(NULL, " ")); i++) {
    for (kinds[i] = KINDS - 1; kinds[i] != NUMBER && strcmp(text, words[kinds[i]]);) kinds[i]--;
    arguments[i] = strtoll(text, NULL, 10);
    is_terminated |= kinds[i] == STRING;
  }
  uint8_t *input_end = guarded_end(2 * MAX_INPUT_BYTES), *output = guarded_end(OUTPUT_BYTES) - OUTPUT_BYTES;
  for (int is_last = 0; !is_last;) {
    size_t bytes, output_bytes = OUTPUT_BYTES;
    const uint8_t *input = fuzzpilot_next_input ? fuzzpilot_next_input(&bytes) : NULL;
    if (!input) input = read_input(argc > 1 ? argv[1] : NULL, &bytes), is_last = 1;
    bytes = bytes < MAX_INPUT_BYTES ? bytes : MAX_INPUT_BYTES;
    input_end[-1] = 0;
    uint8_t *data = memcpy(input_end - is_terminated - bytes, input, bytes);
    word values[KINDS] = {0, (word)data, (word)data, bytes, (word)output, OUTPUT_BYTES, (word)&output_bytes};
    for (int i = 0; i < MAX_ARGUMENTS; i++)
      if (kinds[i] != NUMBER) arguments[i] = values[kinds[i]];
    function(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
  }
  return 0;
}
