/* Runs a library within a budget of steps and memory, and frees whatever it leaves behind.
 * A target's build.sh points the library's allocator at the budget_* functions. */
#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

/* Listed, so that a run can be abandoned at any point without a leak. */
struct block {
  LIST_ENTRY(block) link;
  size_t size;
  _Alignas(16) char bytes[];
};

static LIST_HEAD(, block) blocks;
static size_t steps_left, bytes_left;
static jmp_buf abandoned;

void budget_exit(int status) { longjmp(abandoned, 1); }

void budget_step(void) {
  if (steps_left-- == 0) budget_exit(1);
}

/* Zeroed, so that a library which reads too early does the same on each run. */
void *budget_malloc(size_t size) {
  if (size > bytes_left) budget_exit(1);
  bytes_left -= size;
  struct block *block = calloc(1, sizeof *block + size);
  block->size = size;
  LIST_INSERT_HEAD(&blocks, block, link);
  return block->bytes;
}

static struct block *block_of(char *bytes) { return (struct block *)(bytes - offsetof(struct block, bytes)); }

void budget_free(void *bytes) {
  if (!bytes) return;
  struct block *block = block_of(bytes);
  bytes_left += block->size;
  LIST_REMOVE(block, link);
  free(block);
}

void *budget_calloc(size_t count, size_t size) {
  if (__builtin_mul_overflow(count, size, &size)) budget_exit(1);
  return budget_malloc(size);
}

void *budget_realloc(void *old, size_t size) {
  void *bytes = budget_malloc(size);
  if (old) memcpy(bytes, old, size < block_of(old)->size ? size : block_of(old)->size);
  budget_free(old);
  return bytes;
}

char *budget_strndup(const char *text, size_t limit) {
  size_t length = strnlen(text, limit);
  return memcpy(budget_malloc(length + 1), text, length);
}

char *budget_strdup(const char *text) { return budget_strndup(text, strlen(text)); }

static void run_within(size_t steps, size_t bytes, void (*run)(const uint8_t *, size_t), const uint8_t *data,
                       size_t size) {
  steps_left = steps;
  bytes_left = bytes;
  if (!setjmp(abandoned)) run(data, size);
  while (!LIST_EMPTY(&blocks)) budget_free(LIST_FIRST(&blocks)->bytes);
}
