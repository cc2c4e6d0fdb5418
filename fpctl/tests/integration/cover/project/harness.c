/* No input of the tests reaches a function named cold_*, and nothing can call one named dead_*. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define SIGNATURE "R\x89X"

int first_unit(int), second_unit(int), shapes(int), from_library(int);
static volatile int sink;

static void cold_inner(void) {
  sink = 1;
  sink = 2;
  sink = 3;
  sink = 4;
}

static void cold_outer(void) {
  sink = 5;
  cold_inner();
}

__attribute__((noinline)) static void cold_other_arm(void) { sink = 6; }
static void cold_in_table(void) { sink = 7; }
static void cold_by_pointer(void) { sink = 8; }
static void idle(void) { sink = 9; }
__attribute__((destructor(0))) static void cold_at_exit(void) { sink = 10; }
void cold_called_by_library(void) { sink = 11; }

static void (*const handlers[])(void) = {idle, cold_in_table};
static void (*volatile hook)(void);

static void dead_leaf(void) { sink = 12; }

void dead_root(void) {
  sink = 13;
  dead_leaf();
  if (sink) dead_root();
}

static int is_idle(size_t size) { return handlers[size == 778] == idle; }

static void parse(const uint8_t *data, size_t size) {
  if (size > 3 && !memcmp(data, SIGNATURE, 3)) { /* the gate */
    cold_outer();
  }
  if (size < 1000) { /* the other arm */
    if (size == 999) sink = 14;
  } else {
    cold_other_arm();
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size && data[0] == 'C') *(volatile int *)0 = 1;
  while (size && data[0] == 'H') sink++;
  hook = cold_by_pointer;
  handlers[size == 777]();
  sink = is_idle(size);
  parse(data, size);
  sink = first_unit(size) + second_unit(size) + shapes(size) + from_library(size);
  return 0;
}
