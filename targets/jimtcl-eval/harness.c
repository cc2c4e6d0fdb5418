/* Evaluates a Tcl script in a fresh Jim interpreter, within a budget of steps and memory.
 * build.sh points Jim's allocator, clocks and random numbers at the script_* functions. */
#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <time.h>

#include "jim.h"

enum { MAX_STEPS = 2000, MAX_ALLOCATED_BYTES = 1 << 20, MAX_DEPTH = 64 };

int Jim_arrayInit(Jim_Interp *), Jim_namespaceInit(Jim_Interp *), Jim_packInit(Jim_Interp *),
    Jim_regexpInit(Jim_Interp *), Jim_tclprefixInit(Jim_Interp *);

/* The core commands that touch files, the environment or the real clock. */
static const char *const REMOVED_COMMANDS[] = {"source", "puts", "env", "time"};

/* Listed, so that a script can be abandoned at any point without a leak. */
struct block {
  LIST_ENTRY(block) link;
  size_t size;
  _Alignas(16) char bytes[];
};

static LIST_HEAD(, block) blocks;
static size_t steps_left, bytes_left;
static jmp_buf over_budget;

void script_step(void) {
  if (steps_left-- == 0) longjmp(over_budget, 1);
}

void *script_malloc(size_t size) {
  if (size > bytes_left) longjmp(over_budget, 1);
  bytes_left -= size;
  struct block *block = malloc(sizeof *block + size);
  block->size = size;
  LIST_INSERT_HEAD(&blocks, block, link);
  return block->bytes;
}

static struct block *block_of(char *bytes) { return (struct block *)(bytes - offsetof(struct block, bytes)); }

void script_free(void *bytes) {
  if (!bytes) return;
  struct block *block = block_of(bytes);
  LIST_REMOVE(block, link);
  free(block);
}

void *script_realloc(void *old, size_t size) {
  void *bytes = script_malloc(size);
  if (old) memcpy(bytes, old, size < block_of(old)->size ? size : block_of(old)->size);
  script_free(old);
  return bytes;
}

char *script_strdup(const char *text) { return strcpy(script_malloc(strlen(text) + 1), text); }

int script_rand(void) { return 1; }

time_t script_time(time_t *unused) { return 0; }

clock_t script_clock(void) { return 0; }

static void evaluate(const uint8_t *script, size_t size) {
  Jim_Interp *interp = Jim_CreateInterp();
  interp->maxCallFrameDepth = interp->maxEvalDepth = MAX_DEPTH;
  Jim_RegisterCoreCommands(interp);
  Jim_arrayInit(interp);
  Jim_namespaceInit(interp);
  Jim_packInit(interp);
  Jim_regexpInit(interp);
  Jim_tclprefixInit(interp);
  for (size_t i = 0; i < sizeof REMOVED_COMMANDS / sizeof *REMOVED_COMMANDS; i++)
    if (Jim_DeleteCommand(interp, Jim_NewStringObj(interp, REMOVED_COMMANDS[i], -1)) != JIM_OK) abort();
  Jim_EvalObj(interp, Jim_NewStringObj(interp, (const char *)script, size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  steps_left = MAX_STEPS;
  bytes_left = MAX_ALLOCATED_BYTES;
  if (!setjmp(over_budget)) evaluate(data, size);
  while (!LIST_EMPTY(&blocks)) script_free(LIST_FIRST(&blocks)->bytes);
  return 0;
}
