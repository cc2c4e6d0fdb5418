/* FuzzPilot's C API. Link with -lfuzzpilot_c; docs/reference/c-api.md is the manual. */

#ifndef FUZZPILOT_H
#define FUZZPILOT_H

/* Generated from ffi/c/src: FUZZPILOT_TEST_WRITE_HEADER=1 cargo test --test integration header */

#include <stddef.h>
#include <stdint.h>

/**
 * A status is the outcome of a call. After a failure the instance is unchanged, and
 * `fuzzpilot_last_error` names the cause.
 */
typedef enum fuzzpilot_status {
  FUZZPILOT_OK = 0,
  FUZZPILOT_NULL_ARGUMENT = 1,
  /**
   * A recipe or pack is missing, unreadable, invalid or past a limit.
   */
  FUZZPILOT_BAD_RECIPE = 2,
  /**
   * There is no arena that this library can read at that path.
   */
  FUZZPILOT_BAD_ARENA = 3,
  /**
   * A bug in FuzzPilot.
   */
  FUZZPILOT_INTERNAL = 4,
} fuzzpilot_status;

/**
 * An instance is a mutator with its recipes.
 * One thread at a time may use it; instances share nothing.
 */
typedef struct fuzzpilot_t fuzzpilot_t;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Creates an instance with only the base recipe live, or returns NULL. The same seed and calls
 * give the same mutations.
 */
struct fuzzpilot_t *fuzzpilot_new(uint64_t seed);

/**
 * Frees an instance.
 *
 * # Safety
 * `instance` is NULL or came from `fuzzpilot_new`, and is not used again.
 */
void fuzzpilot_free(struct fuzzpilot_t *instance);

/**
 * Adds the recipe in a file, or all `*.json` recipes in a folder. If one is refused, none is
 * added. Loading a file again replaces its recipe.
 *
 * # Safety
 * `instance` is live, and `path` is a C string.
 */
enum fuzzpilot_status fuzzpilot_load_recipes(struct fuzzpilot_t *instance, const char *path);

/**
 * Adds a recipe from `len` bytes of JSON. It replaces one added earlier with the same name.
 *
 * # Safety
 * `instance` is live, and `json` has `len` readable bytes.
 */
enum fuzzpilot_status fuzzpilot_add_recipe(struct fuzzpilot_t *instance,
                                           const char *json,
                                           size_t len);

/**
 * Adds a built-in format pack, such as "json".
 *
 * # Safety
 * `instance` is live, and `name` is a C string.
 */
enum fuzzpilot_status fuzzpilot_load_pack(struct fuzzpilot_t *instance, const char *name);

/**
 * Follows the live recipes of a campaign, in place of the instance's own, until recipes are added
 * again. `path` is the campaign's output folder, an instance's folder in it, or the arena file.
 *
 * # Safety
 * `instance` is live, and `path` is a C string.
 */
enum fuzzpilot_status fuzzpilot_attach(struct fuzzpilot_t *instance, const char *path);

/**
 * Writes a mutation of `input` to `output` and returns its length, at most `capacity`. Returns 0,
 * with `output` untouched, if no recipe could change the input or it is longer than 1 MiB.
 * `partner` is another input to splice from, or NULL. `output` may overlap either.
 *
 * It doesn't allocate, lock or do I/O, except to drop a recipe whose `ttl_sec` has passed.
 *
 * # Safety
 * `instance` is live, `input` and `partner` are NULL or have their lengths in readable bytes, and
 * `output` has `capacity` writable bytes.
 */
size_t fuzzpilot_mutate(struct fuzzpilot_t *instance,
                        const uint8_t *input,
                        size_t input_len,
                        const uint8_t *partner,
                        size_t partner_len,
                        uint8_t *output,
                        size_t capacity);

/**
 * Reports that the last mutation was kept, with this many new edges, or 0 for only new hit
 * counts. Recipes and operators that find more are then chosen more.
 *
 * # Safety
 * `instance` is live.
 */
void fuzzpilot_report_find(struct fuzzpilot_t *instance, uint32_t new_edges);

/**
 * Returns "fp:<recipe>:<operator>" for the last mutation, or NULL if there was none. The text is
 * valid until the next call on the instance.
 *
 * # Safety
 * `instance` is live.
 */
const char *fuzzpilot_describe(struct fuzzpilot_t *instance);

/**
 * Returns why the last failed call failed, or "". The text is valid until the next failure.
 *
 * # Safety
 * `instance` is live.
 */
const char *fuzzpilot_last_error(const struct fuzzpilot_t *instance);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* FUZZPILOT_H */
