/* Preloaded into a program that has no instrumentation. It starts the translator of
 * libfuzzpilot.so in a process of its own, serves AFL++'s forks, and has each run execute the
 * translator's copy of the program. Outside AFL++ it does nothing.
 *
 * It is compiled without vector registers, because the copy calls it between any two instructions. */
#define _GNU_SOURCE
#ifdef __x86_64__
#include "../forkserver.h"
#include <dlfcn.h>
#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* Leaves errno alone, which is the program's. */
static long system_call(long number, long first, long second, long third, long fourth) {
  register long r10 __asm__("r10") = fourth;
  __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third), "r"(r10) : "rcx", "r11", "memory");
  return number;
}

#include "cmplog.h"
#include "persistent.h"

enum { MAX_MAP_BYTES = 1 << 18, TABLE_BYTES = 4 << 16, CODE_BYTES = 256 << 20 };

/* These must agree with the translator's protocol.rs, server.rs and modules.rs. */
enum { ENTRY, LINK, FORGET_MODULES, EQUALITY, ORDER, CALL };
enum { REQUEST_SLOTS = 64, MODULE_FLAGS = 1024 };
struct request {
  _Atomic uint32_t asked, answered, process, is_direct;
  _Atomic uint64_t key, answered_key, destination, module_flag;
};
static struct {
  struct mailbox {
    _Atomic uint32_t bell, next_ticket;
    struct request requests[REQUEST_SLOTS];
  } *mailbox;
  uint8_t *table, *code;
  uint64_t code_bytes;
  uint8_t *map;
  uint64_t map_bytes;
  volatile uint8_t *module_flags;
  void (*tracer)(void);
  uint64_t logs_comparisons, function;
} setup;

/* fpctl writes the path of libfuzzpilot.so over this text. */
__attribute__((visibility("hidden"))) char library_path[4096] = "FPCTL-LIBRARY-PATH";
/* Only the harness of function.c defines this. */
extern const char fuzzpilot_function_call[] __attribute__((weak));
static int ready_pipe[2];

/* Asks the translator where the run goes on. */
static uint64_t resolve(uint64_t key, int is_direct) {
  struct mailbox *mailbox = setup.mailbox;
  for (;;) {
    uint32_t ticket = ++mailbox->next_ticket, answered;
    struct request *request = &mailbox->requests[ticket % REQUEST_SLOTS];
    request->key = key, request->is_direct = is_direct;
    request->process = system_call(SYS_gettid, 0, 0, 0, 0);
    request->asked = ticket;
    mailbox->bell++;
    system_call(SYS_futex, (long)&mailbox->bell, FUTEX_WAKE, 1, 0);
    while ((answered = request->answered) != ticket && request->asked == ticket)
      system_call(SYS_futex, (long)&request->answered, FUTEX_WAIT, answered, 0);
    int is_ours = request->answered_key == key;
    uint64_t destination = request->destination, flag = request->module_flag;
    /* With more threads than slots, another request may have taken this one's place. */
    if (is_ours && answered == ticket && request->asked == ticket) {
      setup.module_flags[flag % MODULE_FLAGS] = 1;
      return destination;
    }
  }
}

static __attribute__((used)) uint64_t handle(uint64_t first, uint64_t second, uint32_t request) {
  unsigned kind = request & 0xff, bytes = request >> 8 & 0xff, site = request >> 16;
  if (kind == ENTRY || kind == LINK) return resolve(second, kind == LINK);
  if (kind == CALL) log_strings(site, first, second);
  else if (kind != FORGET_MODULES) log_numbers(site, first, second, bytes, kind == EQUALITY);
  else for (size_t i = 0; i < MODULE_FLAGS; i++) setup.module_flags[i] = 0;
  return 0;
}

/* The copy calls `tracer` with rax, rdx and ecx as the arguments of `handle`, and has saved those.
 * `continue_in_copy` returns to the copy of its caller. */
__attribute__((visibility("hidden"))) void tracer(void), continue_in_copy(void);
__asm__(".text\n"
        "tracer:\n"
        "  pushfq; push %rsi; push %rdi; push %r8; push %r9; push %r10; push %r11; push %rbx\n"
        "  mov %rsp, %rbx; and $-16, %rsp; cld\n"
        "  mov %rax, %rdi; mov %rdx, %rsi; mov %ecx, %edx; call handle\n"
        "  mov %rbx, %rsp\n"
        "  pop %rbx; pop %r11; pop %r10; pop %r9; pop %r8; pop %rdi; pop %rsi; popfq\n"
        "  ret\n"
        "continue_in_copy:\n"
        "  mov (%rsp), %rdx; not %rdx; xor %ecx, %ecx; call tracer\n"
        "  add $8, %rsp; jmp *%rax\n");

/* Lays out what the copy refers to in one range, so that 32 bits reach all of it. Unusable pages
 * lie between the parts, so that a wild access of the program's still faults. */
static void map_memory(uint8_t *afl_map) {
  const size_t gap = 1 << 16;
  uint8_t *next = mmap(NULL, 10 * gap + MAX_MAP_BYTES + TABLE_BYTES + CODE_BYTES, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (next == MAP_FAILED) fail("reserve 257 MiB of addresses");
#define PLACE(bytes, access, sharing) \
  mmap((next += gap + bytes) - bytes, bytes, access, sharing | MAP_FIXED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
  setup.mailbox = PLACE(2 * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED);
  setup.module_flags = PLACE(PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE);
  setup.map = mremap(afl_map, setup.map_bytes, setup.map_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, next + gap);
  next += gap + MAX_MAP_BYTES;
  setup.table = PLACE(TABLE_BYTES, PROT_READ, MAP_SHARED);
  setup.code = PLACE(CODE_BYTES, PROT_READ | PROT_EXEC, MAP_SHARED);
  if (setup.mailbox == MAP_FAILED || setup.module_flags == MAP_FAILED || setup.map == MAP_FAILED ||
      setup.table == MAP_FAILED || setup.code == MAP_FAILED)
    fail("map shared memory that can be executed");
  setup.code_bytes = CODE_BYTES;
}

/* The translator chooses how much of the map to use. */
static void announce(uint64_t map_bytes) {
  if (write(ready_pipe[1], &map_bytes, sizeof map_bytes) != sizeof map_bytes) _exit(1);
}

static void translate(pid_t server) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != server) _exit(1);
  /* Among these are the fuzzer's pipes, and the lock on its folder. */
  for (int descriptor = 3; descriptor < 1024; descriptor++)
    if (descriptor != ready_pipe[1]) close(descriptor);
  char *maps = NULL;
  size_t room = 0;
  FILE *file = fopen("/proc/self/maps", "r");
  if (!file || getdelim(&maps, &room, 0, file) < 0) fail("read /proc/self/maps");
  if (mprotect(setup.table, TABLE_BYTES, PROT_READ | PROT_WRITE) || mprotect(setup.code, CODE_BYTES, PROT_READ | PROT_WRITE))
    fail("write to the code cache");
  void *library = dlopen(library_path, RTLD_NOW);
  void (*serve)(void *, const char *, void (*)(uint64_t)) = library ? dlsym(library, "fuzzpilot_translate_v1") : NULL;
  if (serve) serve(&setup, maps, announce);
  else dprintf(2, "fuzzpilot tracer: cannot load the translator: %s\n", dlerror());
  _exit(1);
}

static pid_t start_translator(void) {
  if (pipe(ready_pipe)) fail("make a pipe");
  pid_t server = getpid(), translator = fork();
  if (translator < 0) fail("fork");
  if (!translator) translate(server);
  close(ready_pipe[1]);
  if (read(ready_pipe[0], &setup.map_bytes, sizeof setup.map_bytes) != sizeof setup.map_bytes) _exit(1);
  close(ready_pipe[0]);
  return translator;
}

/* gcc's AddressSanitizer would otherwise refuse to start behind a preloaded library. */
const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

__attribute__((constructor)) static void start(void) {
  size_t bytes = 0;
  int programs_errno = errno;
  uint8_t *afl_map = attach("__AFL_SHM_ID", &bytes);
  if (!afl_map) return;
  setup.map_bytes = bytes < MAX_MAP_BYTES ? bytes / PAGE_BYTES * PAGE_BYTES : MAX_MAP_BYTES;
  if (bytes > setup.map_bytes) munmap(afl_map + setup.map_bytes, bytes - setup.map_bytes);
  map_memory(afl_map);
  setup.tracer = tracer;
  setup.logs_comparisons = start_cmplog();
  if (fuzzpilot_function_call)
    setup.function = (uint64_t)dlsym(RTLD_DEFAULT, strndupa(fuzzpilot_function_call, strcspn(fuzzpilot_function_call, " ")));
  int is_persistent = fuzzpilot_function_call && start_persistence();
  leave_environment();
  pid_t translator = start_translator();
  serve_forks(setup.map_bytes, translator, is_persistent ? answer_for_dead_run : NULL);
  continue_in_copy();
  errno = programs_errno;
}
#endif
