/* AFL++'s fork server, for preloaded libraries that give it the coverage of a program which it did
 * not compile. The numbers are those of AFL++'s include/types.h. */

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CONTROL_FD = 198, STATUS_FD = 199 };

static void fail(const char *what) {
  dprintf(2, "fuzzpilot tracer: cannot %s: %s\n", what, strerror(errno));
  _exit(1);
}

/* The program may define its own getenv, as shells do, and that one is not ready yet. */
static char **find_variable(const char *name) {
  size_t length = strlen(name);
  for (char **entry = environ; *entry; entry++)
    if (!strncmp(*entry, name, length) && (*entry)[length] == '=') return entry;
  return NULL;
}

static char *variable(const char *name) {
  char **entry = find_variable(name);
  return entry ? *entry + strlen(name) + 1 : NULL;
}

static void remove_variable(const char *name) {
  for (char **entry = find_variable(name); entry && *entry; entry++) entry[0] = entry[1];
}

/* Keeps this library, which is first in LD_PRELOAD, from the programs that the target starts. */
static void leave_environment(void) {
  char *list = variable("LD_PRELOAD"), *rest = list ? strchr(list, ':') : NULL;
  if (rest) memmove(list, rest + 1, strlen(rest));
  else remove_variable("LD_PRELOAD");
  remove_variable("__AFL_SHM_ID");
}

/* Maps the shared memory that a variable names, or returns NULL if it is not set. */
static uint8_t *attach(const char *name, size_t *bytes) {
  const char *id = variable(name);
  if (!id) return NULL;
  void *start = MAP_FAILED;
  if (*id == '/') {
    char path[256];
    struct stat file;
    snprintf(path, sizeof path, "/dev/shm%s", id);
    int descriptor = open(path, O_RDWR);
    if (!fstat(descriptor, &file))
      start = mmap(NULL, *bytes = file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
  } else {
    struct shmid_ds segment;
    if (!shmctl(atoi(id), IPC_STAT, &segment)) *bytes = segment.shm_segsz, start = shmat(atoi(id), NULL, 0);
  }
  if (start == MAP_FAILED) fail("attach to AFL++'s shared memory");
  return start;
}

/* AFL++ 4.20 changed the greeting, and does not say which one it expects. But it refuses the old
 * one with cmplog, so its own file is searched for a message that came with the new one. */
static int expects_new_greeting(void) {
  static const char mark[] = "new fork server model";
  char path[64];
  struct stat file;
  snprintf(path, sizeof path, "/proc/%d/exe", getppid());
  int descriptor = open(path, O_RDONLY), is_new = 0;
  if (fstat(descriptor, &file)) return 0;
  void *content = mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (content != MAP_FAILED) {
    is_new = memmem(content, file.st_size, mark, sizeof mark - 1) != NULL;
    munmap(content, file.st_size);
  }
  close(descriptor);
  return is_new;
}

static void tell(uint32_t word) {
  if (write(STATUS_FD, &word, sizeof word) != sizeof word) _exit(1);
}

/* Ends the process once the fuzzer has gone, and takes `child` along. */
static uint32_t listen_or_end(pid_t child) {
  uint32_t word;
  if (read(CONTROL_FD, &word, sizeof word) == sizeof word) return word;
  if (child) kill(child, SIGKILL);
  _exit(0);
}

static void greet(uint32_t map_bytes, int takes_shared_input) {
  if (expects_new_greeting()) {
    enum { VERSION = 0x41464c01, HAS_MAP_SIZE = 1, SHARED_INPUT = 2 };
    tell(VERSION);
    listen_or_end(0);
    tell(HAS_MAP_SIZE | (takes_shared_input ? SHARED_INPUT : 0));
    tell(map_bytes);
    tell(VERSION);
  } else {
    enum { HAS_MAP_SIZE = 0x40000000, NEW_CMPLOG = 0x02000000, SHARED_INPUT = 0x01000000 };
    tell(0x80000001 | HAS_MAP_SIZE | NEW_CMPLOG | (map_bytes - 1) << 1 | (takes_shared_input ? SHARED_INPUT : 0));
    if (takes_shared_input) listen_or_end(0);
  }
}

/* Returns in each new run, or at once if there is no fork server, as for a single input of
 * afl-showmap. A persistent run takes its inputs from shared memory, and stops itself after each.
 * `helper` is a child without which no run can finish, or 0. */
static void serve_forks(uint32_t map_bytes, int is_persistent, pid_t helper) {
  if (fcntl(STATUS_FD, F_GETFD) < 0) return;
  greet(map_bytes, is_persistent);
  /* With SIGCHLD ignored there would be no status to wait for. */
  struct sigaction usual = {.sa_handler = SIG_DFL}, programs;
  sigaction(SIGCHLD, &usual, &programs);
  for (pid_t stopped = 0;;) {
    int status, was_killed = listen_or_end(stopped);
    if (was_killed && helper && waitpid(helper, NULL, WNOHANG)) fail("go on without the translator");
    if (was_killed && stopped) waitpid(stopped, NULL, 0), stopped = 0;
    pid_t run = stopped ? stopped : fork();
    if (run < 0) fail("fork");
    if (!run) break;
    if (stopped) kill(run, SIGCONT);
    tell(run);
    if (waitpid(run, &status, is_persistent ? WUNTRACED : 0) < 0) fail("wait for a run");
    stopped = WIFSTOPPED(status) ? run : 0;
    tell(status);
  }
  sigaction(SIGCHLD, &programs, NULL);
  close(CONTROL_FD);
  close(STATUS_FD);
}
