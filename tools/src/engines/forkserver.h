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

/* Ends the process once the fuzzer has gone. */
static uint32_t listen_or_end(void) {
  uint32_t word;
  if (TEMP_FAILURE_RETRY(read(CONTROL_FD, &word, sizeof word)) != sizeof word) _exit(0);
  return word;
}

static void greet(uint32_t map_bytes, int takes_shared_input) {
  if (expects_new_greeting()) {
    enum { VERSION = 0x41464c01, HAS_MAP_SIZE = 1, SHARED_INPUT = 2 };
    tell(VERSION);
    listen_or_end();
    tell(HAS_MAP_SIZE | (takes_shared_input ? SHARED_INPUT : 0));
    tell(map_bytes);
    tell(VERSION);
  } else {
    enum { HAS_MAP_SIZE = 0x40000000, NEW_CMPLOG = 0x02000000, SHARED_INPUT = 0x01000000 };
    tell(0x80000001 | HAS_MAP_SIZE | NEW_CMPLOG | (map_bytes - 1) << 1 | (takes_shared_input ? SHARED_INPUT : 0));
    if (takes_shared_input) listen_or_end();
  }
}

/* Returns in each new run, or at once if there is no fork server, as for a single input of
 * afl-showmap. `helper` is a child without which no run can finish, or 0. With `after_persistent_run`
 * the runs keep the fuzzer's pipes, and that function tells how each has ended. */
static void serve_forks(uint32_t map_bytes, pid_t helper, void (*after_persistent_run)(int status)) {
  if (fcntl(STATUS_FD, F_GETFD) < 0) return;
  greet(map_bytes, after_persistent_run != NULL);
  /* With SIGCHLD ignored there would be no status to wait for. */
  struct sigaction usual = {.sa_handler = SIG_DFL}, programs;
  sigaction(SIGCHLD, &usual, &programs);
  for (;;) {
    int status, was_killed = listen_or_end();
    if (was_killed && helper && waitpid(helper, NULL, WNOHANG)) fail("go on without the translator");
    /* A persistent run may answer before we are woken, so it names itself. */
    pid_t run = fork();
    if (run < 0) fail("fork");
    if (after_persistent_run ? !run : run) tell(run ? run : getpid());
    if (!run) break;
    if (TEMP_FAILURE_RETRY(waitpid(run, &status, 0)) < 0) fail("wait for a run");
    if (after_persistent_run) after_persistent_run(status);
    else tell(status);
  }
  sigaction(SIGCHLD, &programs, NULL);
  if (!after_persistent_run) close(CONTROL_FD), close(STATUS_FD);
}
