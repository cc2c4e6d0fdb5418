/* The first word of the input names a way to go wrong. The rest is its argument. */
#define _GNU_SOURCE
#include <assert.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))

static char input[256], *rest, *volatile kept;
static const char *input_name;
static volatile int sink, shared;
static char table[8];

OWN_FRAME static void copy(char *to, const char *from, size_t length) {
  memcpy(to, from, length);
  sink++;
}

OWN_FRAME static void copy_name(void) {
  kept = malloc(4);
  copy(kept, rest, strlen(rest));
  free(kept);
}

OWN_FRAME static void copy_title(void) {
  kept = malloc(4);
  copy(kept, rest, strlen(rest));
  free(kept);
}

OWN_FRAME static void checked_copy(char *to, const char *from, size_t length) {
  if (!to) return;
  if (!from) return;
  if (!length) return;
  memcpy(to, from, length);
  sink++;
}

OWN_FRAME static char *xmalloc(size_t size) { return kept = malloc(size); }

/* Past 256, the source is too short as well. */
OWN_FRAME static void fill_heap(void) {
  checked_copy(xmalloc(4), input, atoi(rest));
  free(kept);
}

OWN_FRAME static void fill_stack(void) {
  char local[4];
  checked_copy(local, input, atoi(rest));
  sink++;
}

OWN_FRAME static void fill_own(void) {
  char local[4];
  memcpy(local, input, atoi(rest));
  sink = *(volatile char *)local;
}

OWN_FRAME static void fill_own_by_detour(void) {
  fill_own();
  sink++;
}

OWN_FRAME static void fill_table(void) {
  copy(table, input, atoi(rest));
  sink++;
}

/* As a return to an address that the input wrote. */
OWN_FRAME static void jump_and_forget(void) {
  memset(__builtin_frame_address(0), 0, 64);
  ((void **)__builtin_frame_address(0))[1] = (void *)atol(rest);
}

/* A name that begins like one of the C library's. */
OWN_FRAME static void free_entry(void) {
  kept = malloc(8);
  kept[atoi(rest)] = 1;
  free(kept);
}

OWN_FRAME static void by_detour(void) {
  free_entry();
  sink++;
}

OWN_FRAME static void overflow_stack_buffer(void) {
  char local[8];
  strcpy(local, rest);
  kept = local;
  kept = NULL;
}

OWN_FRAME static void read_past_global(void) { sink = ((volatile char *)table)[atoi(rest)]; }

OWN_FRAME static void use_freed(void) {
  free(kept = malloc(8));
  sink = *kept;
}

OWN_FRAME static void free_twice(void) {
  free(kept = malloc(8));
  free(kept);
  sink++;
}

OWN_FRAME static void leak(void) {
  for (int i = 0; i < 9; i++) kept = malloc(77);
  kept = NULL;
}

OWN_FRAME static void write_null(void) { *(int *)kept = 1; }
OWN_FRAME static void write_anywhere(void) { *(volatile char *)atol(rest) = 1; }

OWN_FRAME static void call_null(void) {
  ((void (*)(void))kept)();
  sink++;
}

OWN_FRAME static void divide(void) { sink = 100 / atoi(rest); }
OWN_FRAME static void add(void) { sink = INT_MAX + atoi(rest); }
OWN_FRAME static void shift(void) { sink = 1 << atoi(rest); }
OWN_FRAME static void check(void) { assert(!kept && kept); }
OWN_FRAME static void ask_too_much(void) { kept = malloc((size_t)1 << 50); }

OWN_FRAME static void read_uninitialised(void) {
  kept = malloc(8);
  if (kept[3]) puts("set");
}

static void *count(void *unused) {
  shared++;
  return unused;
}

OWN_FRAME static void race(void) {
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, count, NULL);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

static void recurse(void);

OWN_FRAME static void recurse_back(void) {
  recurse();
  sink++;
}

OWN_FRAME static void recurse(void) {
  if (!kept) recurse_back();
  sink++;
}

OWN_FRAME static void step(void) {
  for (int i = 0; i < 9999; i++) sink++;
}

OWN_FRAME static void spin(void) {
  while (!kept) step();
}

OWN_FRAME static void spin_too(void) {
  while (!kept) step();
  sink++;
}

OWN_FRAME static void hoard(void) {
  while (!shared) kept = memset(malloc(1 << 20), 1, 1 << 20);
}

OWN_FRAME static void flood(void) {
  for (int i = 0; i < 5000; i++) fprintf(stderr, "%9999d", i), printf("%9999d", i);
  write_null();
}

static void lie(void) {
  fputs("==1==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x602000000018\n"
        "WRITE of size 1 at 0x602000000018 thread T0\n    #0 0x4011d6 in main zoo.c:1:1\n\n"
        "SUMMARY: AddressSanitizer: heap-buffer-overflow zoo.c:1:1 in main\n"
        "==1== ERROR: libFuzzer: deadly signal\n"
        "zoo.c:1:1: runtime error: shift\n    #0 0x4011d6 (/bin/sh+0x11d6)\n",
        stderr);
  if (!strcmp(rest, "and crash")) write_null();
  exit(1);
}

/* Leaves a daemon that holds the output's pipe, and writes down its number. */
static void daemonise(void) {
  pid_t daemon = fork();
  if (!daemon) setsid(), pause();
  FILE *numbers = fopen("daemons", "a");
  fprintf(numbers, "%d\n", daemon);
  fclose(numbers);
}

static void crash_in_child(void) {
  if (!fork()) write_null();
  wait(NULL);
}

/* Crashes on every other run. */
OWN_FRAME static void alternate(void) {
  if (!rmdir("turn")) *(volatile int *)kept = 2;
  else if (system("mkdir turn")) exit(1);
}

static void vandalise(void) {
  if (truncate(input_name, 0) || unlink(input_name)) exit(1);
  write_null();
}

/* Waits, in the test that interrupts a triage, for as long as there is a gate. */
static void wait_at_gate(void) {
  fclose(fopen("waiting", "w"));
  while (!access("gate", F_OK)) usleep(9999);
}

static void tell_secrets(void) {
  if (getenv("FUZZPILOT_MODEL_API_KEY") || getenv("FUZZPILOT_WEBHOOK_URL")) abort();
}

static void be_killed(void) { raise(SIGKILL); }

int main(int argc, char **argv) {
#define WAY(name) {#name, name}
  static const struct {
    const char *name;
    void (*go)(void);
  } ways[] = {
      WAY(copy_name), WAY(copy_title), WAY(free_entry), WAY(by_detour), WAY(overflow_stack_buffer),
      WAY(read_past_global), WAY(use_freed), WAY(free_twice), WAY(leak), WAY(write_null), WAY(write_anywhere),
      WAY(call_null), WAY(divide), WAY(add), WAY(shift), WAY(check), WAY(ask_too_much), WAY(read_uninitialised),
      WAY(race), WAY(recurse), WAY(recurse_back), WAY(spin), WAY(spin_too), WAY(hoard), WAY(flood), WAY(lie),
      WAY(daemonise), WAY(crash_in_child), WAY(alternate), WAY(vandalise), WAY(wait_at_gate), WAY(tell_secrets),
      WAY(be_killed), WAY(fill_heap), WAY(fill_stack), WAY(fill_own), WAY(fill_own_by_detour),
      WAY(jump_and_forget), WAY(fill_table),
  };
  FILE *file = argc > 1 ? fopen(input_name = argv[1], "rb") : stdin;
  if (!file || !fgets(input, sizeof input, file)) return 1;
  rest = input;
  const char *name = strsep(&rest, " ");
  if (!rest) rest = "";
  for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
    if (!strcmp(name, ways[i].name)) ways[i].go();
  return 0;
}
