/* Preloaded into a libFuzzer harness, where it supplies one of the functions that libFuzzer looks
 * for. Standard input is a socket to fpctl.
 *
 * With MUTATOR it is the custom mutator: fpctl sends each input, and gets that run's counters.
 * Without, it is a custom crossover that never applies, and only makes libFuzzer wait its turn. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static int channel;

/* The harness may read standard input, and the programs that it starts must not get the socket. */
static void take_channel(void) {
  channel = fcntl(0, F_DUPFD_CLOEXEC, 100);
  int nothing = open("/dev/null", O_RDONLY);
  dup2(nothing, 0);
  close(nothing);
}

__attribute__((constructor)) static void start(void) {
  if (getenv("FPCTL_HOOK") && !unsetenv("FPCTL_HOOK")) take_channel();
}

/* This and the next end the process once fpctl has gone. */
static void send_all(const void *start, size_t bytes) {
  for (ssize_t done; bytes; bytes -= done, start = (const char *)start + done)
    while ((done = send(channel, start, bytes, MSG_NOSIGNAL)) < 0)
      if (errno != EINTR) _exit(0);
}

static void receive_all(void *start, size_t bytes) {
  for (ssize_t done; bytes; bytes -= done, start = (char *)start + done)
    while ((done = recv(channel, start, bytes, 0)) <= 0)
      if (!done || errno != EINTR) _exit(0);
}

#ifdef MUTATOR
#include "../../engines/counters.h"

/* A report is one of these bytes, and then the counters. */
enum { FINISHED, FAILED };
static pid_t harness;
static volatile sig_atomic_t is_running;
static uint8_t *report_bytes;

static void report(uint8_t outcome) {
  uint8_t *next = report_bytes;
  is_running = 0;
  *next++ = outcome;
  /* Not memcpy, whose check by AddressSanitizer would take as long as the copy. */
  for (size_t module = 0; module < counted_modules; module++) {
    size_t at = 0, bytes = counters[module].bytes;
    for (; at + 32 <= bytes; at += 32) __builtin_memcpy(next + at, counters[module].start + at, 32);
    for (; at < bytes; at++) ((volatile uint8_t *)next)[at] = counters[module].start[at];
    next += bytes;
  }
  send_all(report_bytes, 1 + counter_bytes);
}

/* A child that the harness has forked may end as it likes. */
static void report_failure(void) {
  if (is_running && getpid() == harness) report(FAILED);
}

static void on_fatal_signal(int number) {
  report_failure();
  raise(number);
}

/* Sanitizers keep their own handlers, and abort after their report. */
static void catch_failures(void) {
  static const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
  static char own_stack[1 << 16];
  stack_t stack;
  if (!sigaltstack(NULL, &stack) && stack.ss_flags & SS_DISABLE)
    sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = sizeof own_stack}, NULL);
  struct sigaction ours = {.sa_handler = on_fatal_signal, .sa_flags = SA_ONSTACK | SA_RESETHAND}, theirs;
  for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
    if (!sigaction(fatal[i], NULL, &theirs) && theirs.sa_handler == SIG_DFL) sigaction(fatal[i], &ours, NULL);
  atexit(report_failure);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
  (void)size, (void)seed;
  if (harness) {
    report(FINISHED);
  } else {
    harness = getpid();
    find_counters();
    report_bytes = calloc(1, 1 + counter_bytes);
    catch_failures();
    send_all((uint32_t[]){counter_bytes, max_size}, 2 * sizeof(uint32_t));
  }
  uint32_t bytes;
  receive_all(&bytes, sizeof bytes);
  receive_all(data, bytes);
  is_running = 1;
  return bytes;
}
#else
static uint64_t now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* libFuzzer calls this between two runs, so the wait counts towards no run's time limit. */
size_t LLVMFuzzerCustomCrossOver(void) {
  static uint64_t end_of_turn;
  if (now_ms() >= end_of_turn) {
    uint32_t milliseconds;
    send_all("", 1);
    receive_all(&milliseconds, sizeof milliseconds);
    end_of_turn = now_ms() + milliseconds;
  }
  return 0;
}
#endif
