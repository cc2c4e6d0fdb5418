/* A fork server that runs a batch of inputs, and tells how each ended and which edges it took.
 *
 * A request is the most crashes to wait for, a plan, and the inputs. Each list and each input
 * follows its length, and all numbers have 32 bits. The reply has, for each input, one byte for
 * its outcome and then one bit for each edge. Before the first request, the server tells how many
 * bytes those bits take. */

#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { UNTRIED, STOPPED, COMPLETED, LEAKED, CRASHED, TIMED_OUT };

/* From AFL++'s runtime and from AddressSanitizer's. */
extern unsigned char *__afl_area_ptr;
extern unsigned __afl_final_loc;
size_t __sanitizer_get_current_allocated_bytes(void);

/* A call table defines the first, and a harness the second and perhaps the third. */
__attribute__((weak)) int fpctl_run(const uint32_t *plan, const uint8_t *input, size_t size);
__attribute__((weak)) int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);
__attribute__((weak)) int LLVMFuzzerInitialize(int *argc, char ***argv);

struct input {
  uint8_t *bytes;
  uint32_t size;
};

static int requests, replies;
static size_t edge_bytes;

/* Nobody reads the report, which takes long to write. */
void __asan_on_error(void) { _exit(1); }

/* The library may print, or never return, as early as in its constructors. */
__attribute__((constructor(101))) static void take_streams(void) {
  int nothing = open("/dev/null", O_RDWR);
  requests = fcntl(0, F_DUPFD, 100);
  replies = fcntl(1, F_DUPFD, 100);
  for (int stream = 0; stream < 3; stream++) dup2(nothing, stream);
  alarm(20);
}

static void receive(void *buffer, size_t size) {
  for (ssize_t count; size > 0; size -= count, buffer = (char *)buffer + count)
    if ((count = read(requests, buffer, size)) <= 0) _exit(0);
}

static uint32_t receive_number(void) {
  uint32_t number;
  receive(&number, sizeof number);
  return number;
}

static void reply(const void *buffer, size_t size) {
  for (ssize_t count; size > 0; size -= count, buffer = (const char *)buffer + count)
    if ((count = write(replies, buffer, size)) <= 0) _exit(0);
}

static int run_once(const uint32_t *plan, struct input input) {
  /* The first limit is on the processor's time, so a busy machine makes no input look slow. */
  const struct itimerval limit = {.it_value = {.tv_usec = 250000}};
  size_t before = __sanitizer_get_current_allocated_bytes();
  int is_complete = 1;
  setitimer(ITIMER_PROF, &limit, NULL);
  alarm(10);
  memset(__afl_area_ptr, 0, 8 * edge_bytes);
  if (fpctl_run) is_complete = fpctl_run(plan, input.bytes, input.size);
  else LLVMFuzzerTestOneInput(input.bytes, input.size);
  if (__sanitizer_get_current_allocated_bytes() > before) return LEAKED;
  return is_complete ? COMPLETED : STOPPED;
}

static void run(const uint32_t *plan, struct input input, int is_first, volatile uint8_t *result) {
  result[0] = CRASHED;
  int outcome = run_once(plan, input);
  /* A library sets up its tables and caches only once, which is neither a leak nor coverage. */
  if (outcome == LEAKED || is_first) outcome = run_once(plan, input);
  for (size_t at = 0; at < edge_bytes; at++) {
    uint64_t counts;
    memcpy(&counts, __afl_area_ptr + 8 * at, 8);
    for (int bit = 0; counts; bit++, counts >>= 8) result[1 + at] |= ((counts & 255) != 0) << bit;
  }
  result[0] = outcome;
}

static void serve(void) {
  uint32_t crashes_left = receive_number(), steps = receive_number();
  uint32_t *plan = calloc(steps + 1, sizeof *plan);
  receive(plan, steps * sizeof *plan);
  uint32_t count = receive_number();
  struct input *inputs = calloc(count + 1, sizeof *inputs);
  for (uint32_t at = 0; at < count; at++) {
    inputs[at].size = receive_number();
    receive(inputs[at].bytes = malloc(inputs[at].size), inputs[at].size);
  }
  size_t each = 1 + edge_bytes, all = count * each + 1;
  uint8_t *results = mmap(NULL, all, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  for (uint32_t next = 0; next < count && crashes_left > 0; crashes_left--) {
    pid_t child = fork();
    if (child < 0) _exit(1);
    if (child == 0) {
      for (uint32_t at = next; at < count; at++) run(plan, inputs[at], at == next, results + at * each);
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    while (next < count && results[next * each] != UNTRIED) next++;
    int is_late = WIFSIGNALED(status) && (WTERMSIG(status) == SIGPROF || WTERMSIG(status) == SIGALRM);
    if (is_late && next > 0) results[(next - 1) * each] = TIMED_OUT;
  }
  reply(results, count * each);
  munmap(results, all);
  for (uint32_t at = 0; at < count; at++) free(inputs[at].bytes);
  free(inputs);
  free(plan);
}

int main(int argc, char **argv) {
  if (LLVMFuzzerInitialize) LLVMFuzzerInitialize(&argc, &argv);
  alarm(0);
  uint32_t bytes = edge_bytes = (__afl_final_loc / 64 + 1) * 8;
  reply(&bytes, sizeof bytes);
  for (;;) serve();
}
