/* A libFuzzer custom mutator that shares its calls between FuzzPilot and libFuzzer's own mutations.
 * RECIPES names a recipe file or a folder of them. docs/reference/c-api.md has the commands. */

#include <fuzzpilot.h>
#include <stdio.h>
#include <stdlib.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t len, size_t max_len);

static fuzzpilot_t *create_pilot(unsigned int seed) {
  fuzzpilot_t *pilot = fuzzpilot_new(seed);
  const char *recipes = getenv("RECIPES");
  if (!pilot || (recipes && fuzzpilot_load_recipes(pilot, recipes) != FUZZPILOT_OK)) {
    fprintf(stderr, "libfuzzer_mutator: %s\n", fuzzpilot_last_error(pilot));
    /* libFuzzer would report a plain exit() as a crash of the target. */
    _Exit(EXIT_FAILURE);
  }
  return pilot;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t len, size_t max_len, unsigned int seed) {
  static fuzzpilot_t *pilot;
  if (!pilot)
    pilot = create_pilot(seed);
  size_t mutated_len = seed % 2 ? fuzzpilot_mutate(pilot, data, len, NULL, 0, data, max_len) : 0;
  return mutated_len ? mutated_len : LLVMFuzzerMutate(data, len, max_len);
}
