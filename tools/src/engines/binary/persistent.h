/* A run that takes many inputs. It answers afl-fuzz itself, and the fork server steps in only when
 * the run has died. That needs two switches between processes for an input, where AFL++'s way of
 * stopping and waking the run needs five, and those take longer than a quick function. */

#include <poll.h>

/* A run ends after this many inputs, which gives back what the function has leaked. */
enum { PERSISTENT_INPUTS = 1000, NO_REQUEST = -1, MAX_REQUEST_WAIT_MS = 2000 };

/* Shared with the fork server, which learns from it what a dead run still owed. */
static volatile struct {
  enum { RUNNING, ANSWERING, WAITING } state;
  /* The kernel writes each request here, so none can be taken unseen. */
  int32_t request;
} *progress;
static const uint8_t *shared_input;

/* Returns whether afl-fuzz offers its inputs in shared memory. */
static int start_persistence(void) {
  size_t bytes;
  if (fcntl(STATUS_FD, F_GETFD) < 0 || !(shared_input = attach("__AFL_SHM_FUZZ_ID", &bytes))) return 0;
  progress = mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (progress == MAP_FAILED) fail("map shared memory");
  return 1;
}

/* For the harness of function.c: ends one input, and waits for the next. NULL means that the
 * harness must read one itself. */
const uint8_t *fuzzpilot_next_input(size_t *bytes) {
  static int inputs;
  static pid_t run;
  if (!shared_input) return NULL;
  if (!inputs++) {
    run = getpid();
  } else {
    /* The function may have forked, and returned twice. */
    if (inputs > PERSISTENT_INPUTS || getpid() != run) _exit(0);
    /* The process for the next input is named in the same write, so afl-fuzz is woken only once. */
    const int32_t answer[] = {0, run};
    progress->request = NO_REQUEST, progress->state = ANSWERING;
    if (write(STATUS_FD, answer, sizeof answer) != sizeof answer) progress->state = RUNNING, _exit(0);
    progress->state = WAITING;
    if (TEMP_FAILURE_RETRY(read(CONTROL_FD, (void *)&progress->request, sizeof progress->request)) <= 0) _exit(0);
    progress->state = RUNNING;
  }
  *bytes = *(const volatile uint32_t *)shared_input;
  return shared_input + sizeof(uint32_t);
}

/* In the fork server, once a run has ended with `status`. */
static void answer_for_dead_run(int status) {
  /* afl-fuzz may kill a slow run just as it answers. It asks again only if that answer has come. */
  struct pollfd control = {.fd = CONTROL_FD, .events = POLLIN};
  if (progress->state == WAITING || (progress->state == ANSWERING && poll(&control, 1, MAX_REQUEST_WAIT_MS) > 0)) {
    /* afl-fuzz has the dead run's number for the next input, and could not stop a new run. So that
     * one input is passed over. */
    if (progress->request == NO_REQUEST) listen_or_end();
    status = 0;
  }
  progress->state = RUNNING;
  tell(status);
}
