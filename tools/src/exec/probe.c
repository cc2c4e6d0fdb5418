/* Preloaded into targets without a sanitizer: on a fatal signal it writes the stack in a
 * sanitizer's format. A debugger takes a hundred times as long as a small target's whole run. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

enum { MOST_FRAMES = 200, LONGEST_LINE = PATH_MAX + 80 };

extern void __asan_init(void) __attribute__((weak));
extern void __msan_init(void) __attribute__((weak));
extern void __tsan_init(void) __attribute__((weak));

static const char *log_path;
static char program[PATH_MAX], text[1 << 16], signal_stack[1 << 16];
static size_t used;
static int fatal_signal, frames;
static pid_t reporting_thread;

#define APPEND(...) \
  (used += used + LONGEST_LINE < sizeof text ? snprintf(text + used, LONGEST_LINE, __VA_ARGS__) : 0)

static int append_if_inside(struct dl_phdr_info *module, size_t size, void *address) {
  (void)size;
  unsigned long offset = (unsigned long)address - module->dlpi_addr;
  for (int i = 0; i < module->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
    if (segment->p_type != PT_LOAD || offset - segment->p_vaddr >= segment->p_memsz) continue;
    APPEND("    #%d %p (%s+0x%lx) ~\n", frames, address, *module->dlpi_name ? module->dlpi_name : program, offset);
    return 1;
  }
  return 0;
}

static _Unwind_Reason_Code append_frame(struct _Unwind_Context *frame, void *unused) {
  (void)unused;
  int is_interrupted = 0;
  unsigned long address = _Unwind_GetIPInfo(frame, &is_interrupted);
  /* The frames before the interrupted one are the handler's. */
  if (!frames && !is_interrupted) return _URC_NO_REASON;
  /* A return address may belong to the next line, or the next function. */
  dl_iterate_phdr(append_if_inside, (void *)(address - !is_interrupted));
  return ++frames < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void append_header(const siginfo_t *info, ucontext_t *context) {
  unsigned long stack = 0;
  const char *access = "";
#if defined(__x86_64__)
  enum { PAGE_FAULT = 14, WAS_WRITE = 2, WAS_FETCH = 16 };
  greg_t *registers = context->uc_mcontext.gregs;
  stack = registers[REG_RSP];
  if (info->si_code > 0 && registers[REG_TRAPNO] == PAGE_FAULT)
    access = registers[REG_ERR] & WAS_FETCH ? "EXECUTE" : registers[REG_ERR] & WAS_WRITE ? "WRITE" : "READ";
  /* An address that no memory can have faults at the jump itself: `ret`, or `call *%reg`. */
  if (info->si_signo == SIGSEGV && info->si_code == SI_KERNEL) {
    const unsigned char *code = (const unsigned char *)registers[REG_RIP];
    code += (*code & 0xf0) == 0x40;
    if (*code == 0xc3) access = "RETURN";
    if (*code == 0xff && (code[1] & 0xf8) == 0xd0) access = "CALL";
  }
#elif defined(__aarch64__)
  stack = context->uc_mcontext.sp;
#endif
  APPEND("@signal %d %d %lx %lx %s\n", info->si_signo, info->si_code, (unsigned long)info->si_addr, stack, access);
#if defined(__x86_64__)
  /* Nothing can be unwound from a wild call's target, so go back to the call. */
  if (*access == 'E') {
    registers[REG_RIP] = *(greg_t *)stack - 1;
    registers[REG_RSP] += sizeof(greg_t);
  }
#endif
}

static void report(int number, siginfo_t *info, void *context) {
  pid_t first = __sync_val_compare_and_swap(&reporting_thread, 0, gettid());
  while (first && first != gettid()) pause();
  /* A smashed stack makes the unwinder fault, which comes here again with what it had. */
  if (!first) {
    fatal_signal = number;
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) *program = 0;
    append_header(info, context);
    _Unwind_Backtrace(append_frame, NULL);
  }
  /* If this fails, gdb is asked. */
  ssize_t ignored = write(open(log_path, O_WRONLY | O_APPEND), text, used);
  (void)ignored;
  signal(fatal_signal, SIG_DFL);
  raise(fatal_signal);
  _exit(128 + fatal_signal);
}

__attribute__((constructor)) static void install(void) {
  static const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
  if (__asan_init || __msan_init || __tsan_init || !(log_path = getenv("FPCTL_LOG_PATH"))) return;
  sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
  struct sigaction ours = {.sa_sigaction = report, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER}, theirs;
  for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
    if (!sigaction(fatal[i], &ours, &theirs) && theirs.sa_handler != SIG_DFL) sigaction(fatal[i], &theirs, NULL);
}
