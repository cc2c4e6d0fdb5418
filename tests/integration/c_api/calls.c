/* Tests of the C API. The argument names a case, which runs in a scratch folder. */

#define _GNU_SOURCE
#include <assert.h>
#include <fuzzpilot.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DEADLINE_SEC 60
#define POLL_UNTIL(condition)                                                                      \
  for (time_t started = time(NULL); !(condition); usleep(50000))                                   \
  assert(time(NULL) - started < DEADLINE_SEC && #condition)

/* The fields of a recipe whose every output holds `word`. */
#define INSERTS(word) "\"tokens\": [\"" word "\"], \"operators\": {\"insert_token\": 1}"
#define RECIPE(name, word) "{\"name\": \"" name "\", " INSERTS(word) "}"

enum { CALLS = 2000, CAPACITY = 256 };
static const uint8_t INPUT[] = "say(one, 2, \"three\");";
static const size_t INPUT_LEN = sizeof INPUT - 1;

static fuzzpilot_status add(fuzzpilot_t *pilot, const char *json) {
  return fuzzpilot_add_recipe(pilot, json, strlen(json));
}

static size_t mutate(fuzzpilot_t *pilot, uint8_t *output, size_t capacity) {
  return fuzzpilot_mutate(pilot, INPUT, INPUT_LEN, NULL, 0, output, capacity);
}

static bool error_has(const fuzzpilot_t *pilot, const char *text) {
  return strstr(fuzzpilot_last_error(pilot), text);
}

static bool label_has(fuzzpilot_t *pilot, const char *text) {
  const char *label = fuzzpilot_describe(pilot);
  return label && strstr(label, text);
}

/* How many of CALLS outputs have `label`. Each of them must hold `word`. */
static int count(fuzzpilot_t *pilot, const char *label, const char *word) {
  int matches = 0;
  for (int call = 0; call < CALLS; call++) {
    uint8_t output[CAPACITY];
    size_t len = mutate(pilot, output, sizeof output);
    if (label_has(pilot, label)) {
      assert(memmem(output, len, word, strlen(word)));
      matches++;
    }
  }
  return matches;
}

static void write_file(const char *path, const char *text) {
  FILE *file = fopen(path, "w");
  assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void errors_name_their_cause(fuzzpilot_t *pilot) {
  assert(strcmp(fuzzpilot_last_error(pilot), "") == 0);
  assert(add(pilot, RECIPE("kept", "@")) == FUZZPILOT_OK);

  assert(add(pilot, "{\"tokens\": [") == FUZZPILOT_BAD_RECIPE);
  assert(error_has(pilot, "not valid JSON"));
  assert(add(pilot, "{\"operators\": {\"juggle\": 1}}") == FUZZPILOT_BAD_RECIPE);
  assert(error_has(pilot, "juggle"));
  assert(add(pilot, "{\"name\": \"kept\", \"focus\": [[9, 3]]}") == FUZZPILOT_BAD_RECIPE);
  assert(error_has(pilot, "kept") && error_has(pilot, "reversed range [9, 3]"));
  assert(add(pilot, "{\"odd\\u0000field\": 1}") == FUZZPILOT_BAD_RECIPE);
  assert(error_has(pilot, "odd field"));
  assert(fuzzpilot_load_recipes(pilot, "absent.json") == FUZZPILOT_BAD_RECIPE);
  assert(error_has(pilot, "absent.json") && error_has(pilot, "No such file"));
  assert(fuzzpilot_load_pack(pilot, "cuneiform") == FUZZPILOT_BAD_RECIPE);
  assert(error_has(pilot, "no pack \"cuneiform\""));
  assert(fuzzpilot_attach(pilot, "seeds") == FUZZPILOT_BAD_ARENA);
  assert(error_has(pilot, "seeds/fuzzpilot/arena") && error_has(pilot, "No such file"));
  assert(fuzzpilot_attach(pilot, "seeds/seed") == FUZZPILOT_BAD_ARENA);
  assert(error_has(pilot, "not a FuzzPilot arena"));

  assert(count(pilot, "fp:kept:insert_token", "@") > 0);
  assert(error_has(pilot, "not a FuzzPilot arena"));
}

static void recipes_load_whole_or_not_at_all(fuzzpilot_t *pilot) {
  assert(mkdir("store", 0700) == 0);
  write_file("store/good.json", "{" INSERTS("@") "}");
  write_file("store/torn.json", "{\"tok");
  assert(fuzzpilot_load_recipes(pilot, "store") == FUZZPILOT_BAD_RECIPE);
  assert(error_has(pilot, "torn.json"));
  assert(count(pilot, "fp:good:", "") == 0);

  assert(unlink("store/torn.json") == 0);
  assert(fuzzpilot_load_recipes(pilot, "store") == FUZZPILOT_OK);
  assert(count(pilot, "fp:good:", "@") > 0);

  write_file("store/good.json", "{" INSERTS("#") "}");
  assert(fuzzpilot_load_recipes(pilot, "store/good.json") == FUZZPILOT_OK);
  assert(count(pilot, "fp:good:", "#") > 0);

  assert(add(pilot, "{\"focus\": [[9, 3]]}") == FUZZPILOT_BAD_RECIPE);
  assert(add(pilot, "{" INSERTS("%") "}") == FUZZPILOT_OK);
  assert(count(pilot, "fp:unnamed-1:", "%") > 0);

  assert(fuzzpilot_load_pack(pilot, "json") == FUZZPILOT_OK);
  assert(count(pilot, "fp:json:", "") > 0);
}

static void nulls_are_refused(fuzzpilot_t *pilot) {
  uint8_t output[CAPACITY];
  assert(fuzzpilot_load_recipes(NULL, "seeds") == FUZZPILOT_NULL_ARGUMENT);
  assert(add(NULL, "{}") == FUZZPILOT_NULL_ARGUMENT);
  assert(fuzzpilot_load_pack(NULL, "json") == FUZZPILOT_NULL_ARGUMENT);
  assert(fuzzpilot_attach(NULL, "seeds") == FUZZPILOT_NULL_ARGUMENT);
  assert(mutate(NULL, output, sizeof output) == 0);
  assert(fuzzpilot_describe(NULL) == NULL);
  assert(error_has(NULL, "NULL"));
  fuzzpilot_report_find(NULL, 1);
  fuzzpilot_free(NULL);

  assert(fuzzpilot_describe(pilot) == NULL);
  fuzzpilot_report_find(pilot, 1);
  assert(fuzzpilot_load_recipes(pilot, NULL) == FUZZPILOT_NULL_ARGUMENT);
  assert(fuzzpilot_add_recipe(pilot, NULL, 2) == FUZZPILOT_NULL_ARGUMENT);
  assert(fuzzpilot_load_pack(pilot, NULL) == FUZZPILOT_NULL_ARGUMENT);
  assert(fuzzpilot_attach(pilot, NULL) == FUZZPILOT_NULL_ARGUMENT);
  assert(error_has(pilot, "NULL"));

  /* A refused call doesn't use up a fragment's one run, and a NULL input is an empty one. */
  assert(add(pilot, "{\"fragments\": [\"whole\"]}") == FUZZPILOT_OK);
  assert(mutate(pilot, NULL, CAPACITY) == 0);
  assert(fuzzpilot_mutate(pilot, NULL, 9, NULL, 9, output, sizeof output) == 5);
  assert(memcmp(output, "whole", 5) == 0);
}

static void output_stays_within_capacity(fuzzpilot_t *pilot) {
  uint8_t output[CAPACITY];
  size_t total_len = 0;
  assert(fuzzpilot_load_pack(pilot, "json") == FUZZPILOT_OK);
  for (size_t call = 0; call < CALLS; call++) {
    size_t capacity = call % 64;
    memset(output, 0xa5, sizeof output);
    size_t len = mutate(pilot, output, capacity);
    assert(len <= capacity);
    for (size_t at = len; at < sizeof output; at++)
      assert(output[at] == 0xa5);
    total_len += len;
  }
  assert(total_len > CALLS);

  static uint8_t huge[(1 << 20) + 1];
  assert(fuzzpilot_mutate(pilot, huge, sizeof huge, NULL, 0, huge, sizeof huge) == 0);
  assert(fuzzpilot_describe(pilot) == NULL);
}

/* A twin with the same seed and separate buffers says what the output must be. */
static void buffers_may_overlap(fuzzpilot_t *pilot) {
  static const uint8_t partner[] = "[4, {five: 6}]";
  fuzzpilot_t *twin = fuzzpilot_new(1);
  int changed = 0;
  for (int call = 0; call < CALLS; call++) {
    uint8_t expected[CAPACITY], shared[2 * CAPACITY];
    uint8_t *input = shared + 8, *shared_partner = input + INPUT_LEN, *output = shared + call % 40;
    memcpy(input, INPUT, INPUT_LEN);
    memcpy(shared_partner, partner, sizeof partner);
    size_t len =
        fuzzpilot_mutate(twin, INPUT, INPUT_LEN, partner, sizeof partner, expected, CAPACITY);
    assert(len == fuzzpilot_mutate(pilot, input, INPUT_LEN, shared_partner, sizeof partner, output,
                                   CAPACITY));
    assert(memcmp(output, expected, len) == 0);
    changed += len > 0 && (len != INPUT_LEN || memcmp(output, INPUT, len) != 0);
  }
  assert(changed > CALLS * 9 / 10);
  fuzzpilot_free(twin);
}

static int calls_of_left_after_rewarding(const char *label) {
  fuzzpilot_t *pilot = fuzzpilot_new(1);
  assert(add(pilot, RECIPE("left", "@")) == FUZZPILOT_OK);
  assert(add(pilot, RECIPE("right", "#")) == FUZZPILOT_OK);
  for (int call = 0; call < 3 * CALLS; call++) {
    uint8_t output[CAPACITY];
    if (mutate(pilot, output, sizeof output) && call % 10 == 0 && label_has(pilot, label))
      fuzzpilot_report_find(pilot, 1);
  }
  int calls = count(pilot, "fp:left:", "@");
  fuzzpilot_free(pilot);
  return calls;
}

static void finds_shift_the_choice(fuzzpilot_t *unused) {
  (void)unused;
  assert(calls_of_left_after_rewarding("fp:left:") > CALLS / 2);
  assert(calls_of_left_after_rewarding("fp:right:") < CALLS / 5);
}

static void recipes_expire(fuzzpilot_t *pilot) {
  assert(add(pilot, "{\"name\": \"lasting\", \"ttl_sec\": 3600, " INSERTS("#") "}") == FUZZPILOT_OK);
  time_t added = time(NULL);
  assert(add(pilot, "{\"name\": \"brief\", \"ttl_sec\": 2, " INSERTS("@") "}") == FUZZPILOT_OK);
  POLL_UNTIL(count(pilot, "fp:brief:", "@") == 0);
  assert(time(NULL) > added);
  assert(count(pilot, "fp:lasting:", "#") > 0);
}

/* The campaign writes to `out` and watches `store`. */
static void attaching_follows_a_running_campaign(fuzzpilot_t *pilot) {
  assert(add(pilot, RECIPE("own", "%")) == FUZZPILOT_OK);
  write_file("store/first.json", "{" INSERTS("@") "}");
  POLL_UNTIL(fuzzpilot_attach(pilot, "out") == FUZZPILOT_OK);
  POLL_UNTIL(count(pilot, "fp:first:", "@") > 0);
  assert(count(pilot, "fp:own:", "") == 0);

  write_file("store/second.json", "{" INSERTS("#") "}");
  assert(unlink("store/first.json") == 0);
  POLL_UNTIL(count(pilot, "fp:second:", "#") > 0 && count(pilot, "fp:first:", "") == 0);

  const char *paths[] = {"out/default", "out/default/fuzzpilot", "out/default/fuzzpilot/arena"};
  for (size_t at = 0; at < sizeof paths / sizeof *paths; at++) {
    assert(add(pilot, RECIPE("own", "%")) == FUZZPILOT_OK);
    assert(count(pilot, "fp:second:", "") == 0);
    assert(fuzzpilot_attach(pilot, paths[at]) == FUZZPILOT_OK);
    POLL_UNTIL(count(pilot, "fp:second:", "#") > 0);
  }
}

#define CASE(name) {#name, name}

static const struct {
  const char *name;
  void (*run)(fuzzpilot_t *);
} CASES[] = {
    CASE(errors_name_their_cause), CASE(recipes_load_whole_or_not_at_all),
    CASE(nulls_are_refused),       CASE(output_stays_within_capacity),
    CASE(buffers_may_overlap),     CASE(finds_shift_the_choice),
    CASE(recipes_expire),          CASE(attaching_follows_a_running_campaign),
};

int main(int argc, char **argv) {
  for (size_t at = 0; argc == 2 && at < sizeof CASES / sizeof *CASES; at++) {
    if (strcmp(CASES[at].name, argv[1]) == 0) {
      fuzzpilot_t *pilot = fuzzpilot_new(1);
      assert(pilot);
      CASES[at].run(pilot);
      fuzzpilot_free(pilot);
      return 0;
    }
  }
  fputs("no such case\n", stderr);
  return 2;
}
