/* Presents a harness's libFuzzer mutator to afl-fuzz as a custom mutator. */

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* libFuzzer's own limit on an input when it is given none. */
enum { USUAL_MAX_SIZE = 4096, MAX_SIZE = 1 << 20 };

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
__attribute__((weak)) size_t LLVMFuzzerCustomCrossOver(const uint8_t *one, size_t one_size, const uint8_t *other,
                                                       size_t other_size, uint8_t *out, size_t max_size, unsigned seed);
__attribute__((weak)) int LLVMFuzzerInitialize(int *argc, char ***argv);

static unsigned state;
static uint8_t mutant[MAX_SIZE];

static size_t below(size_t limit) { return (size_t)rand_r(&state) % limit; }

/* A harness's mutator calls this for the plain bytes within its structure. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size) {
  static const uint8_t boundaries[] = {0, 1, 0x7f, 0x80, 0xff};
  for (size_t left = 1 + below(4); left > 0 && max_size > 0; left--) {
    size_t at = size ? below(size) : 0, span = size ? 1 + below(size - at < 16 ? size - at : 16) : 0;
    switch (size ? below(6) : 0) {
    case 0:
      if (size >= max_size) break;
      memmove(data + at + 1, data + at, size++ - at);
      /* fall through */
    case 1: data[at] = (uint8_t)below(256); break;
    case 2: data[at] ^= (uint8_t)(1 << below(8)); break;
    case 3: data[at] = boundaries[below(sizeof boundaries)]; break;
    case 4:
      if (size + span > max_size) break;
      memmove(data + at + span, data + at, size - at);
      size += span;
      break;
    default:
      if (span == size) break;
      memmove(data + at, data + at + span, size - at - span);
      size -= span;
    }
  }
  return size;
}

void *afl_custom_init(void *afl, unsigned seed) {
  static char *words[] = {"harness", NULL}, **argv = words;
  static int argc = 1;
  (void)afl;
  state = seed;
  if (LLVMFuzzerInitialize) LLVMFuzzerInitialize(&argc, &argv);
  return &state;
}

size_t afl_custom_fuzz(void *self, uint8_t *data, size_t size, uint8_t **out, uint8_t *other, size_t other_size,
                       size_t max_size) {
  size_t room = 2 * size > USUAL_MAX_SIZE ? 2 * size : USUAL_MAX_SIZE;
  (void)self;
  if (room > max_size) room = max_size;
  if (room > MAX_SIZE) room = MAX_SIZE;
  if (size > room) size = room;
  *out = mutant;
  if (LLVMFuzzerCustomCrossOver && other && below(8) == 0)
    return LLVMFuzzerCustomCrossOver(data, size, other, other_size, mutant, room, rand_r(&state));
  return LLVMFuzzerCustomMutator(memcpy(mutant, data, size), size, room, rand_r(&state));
}

void afl_custom_deinit(void *self) { (void)self; }
