/* An AFL++ custom mutator that hands its work to FuzzPilot.
 * RECIPES names a recipe file or a folder of them. docs/reference/c-api.md has the commands. */

#include <fuzzpilot.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  fuzzpilot_t *pilot;
  /* AFL++'s largest input. It may write anywhere in the buffer that it is given. */
  uint8_t output[1 << 20];
} mutator_t;

static void fail(const char *cause) {
  fprintf(stderr, "afl_mutator: %s\n", cause);
  exit(EXIT_FAILURE);
}

void *afl_custom_init(void *afl, unsigned int seed) {
  (void)afl;
  mutator_t *mutator = malloc(sizeof *mutator);
  if (!mutator || !(mutator->pilot = fuzzpilot_new(seed)))
    fail("cannot create the mutator");
  const char *recipes = getenv("RECIPES");
  if (recipes && fuzzpilot_load_recipes(mutator->pilot, recipes) != FUZZPILOT_OK)
    fail(fuzzpilot_last_error(mutator->pilot));
  return mutator;
}

size_t afl_custom_fuzz(void *data, uint8_t *input, size_t input_len, uint8_t **output,
                       uint8_t *partner, size_t partner_len, size_t max_len) {
  mutator_t *mutator = data;
  size_t capacity = max_len < sizeof mutator->output ? max_len : sizeof mutator->output;
  /* AFL++ needs a buffer even when a length of 0 makes it skip the execution. */
  *output = mutator->output;
  return fuzzpilot_mutate(mutator->pilot, input, input_len, partner, partner_len, mutator->output,
                          capacity);
}

void afl_custom_deinit(void *data) {
  mutator_t *mutator = data;
  fuzzpilot_free(mutator->pilot);
  free(mutator);
}
