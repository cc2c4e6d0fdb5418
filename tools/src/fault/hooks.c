/* Preloaded into targets beside the probe. By the time that a program aborts, a rethrow, `noexcept`
 * or `catch_unwind` may have unwound the stack. So this keeps the stacks of the latest exceptions
 * and panics, and writes them to the log at an abort. `thrown.rs` reads them. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_FRAMES = 200, KEPT = 16, MOST_WRITTEN = 4, GO_ON = 0, END_OF_STACK = 5 };

struct raised {
  /* The exception's `std::type_info`, or null if only the unwinder was seen. */
  const void *type;
  /* `exception`, `panic`, or `raise` for an exception that may have been caught long ago. */
  const char *kind;
  /* The number of the exception that was being handled, or 0. */
  unsigned handled;
  pid_t thread;
  int frames;
  uintptr_t addresses[MOST_FRAMES];
};

struct walk {
  struct raised *record;
  uintptr_t (*address_of)(void *);
};

extern void __asan_init(void) __attribute__((weak));
extern void __ubsan_handle_add_overflow(void) __attribute__((weak));

/* Each hook has a name of its own in C, so that the compiler does not take it for one that never
 * returns. It can then end in a jump, and leaves no frame. */
void on_throw(void *, void *, void *) __asm__("__cxa_throw");
int on_raise(uint64_t *) __asm__("_Unwind_RaiseException");
void on_abort(void) __asm__("abort");
void on_assertion(const char *, const char *, unsigned, const char *) __asm__("__assert_fail");

static const char *log_path;
static void (*real_abort)(void);
static void *(*current_type)(void);
/* Numbered from 1. Threads that fail at once may spoil a record, but never write outside of it. */
static struct raised ring[KEPT];
static unsigned latest;

static void *find_in(const char *library, const char *name) {
  void *handle = library && *library ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  void *function = handle ? dlsym(handle, name) : NULL;
  if (handle) dlclose(handle);
  return function;
}

static struct link_map *module_at(const void *address) {
  Dl_info info;
  struct link_map *module = NULL;
  return dladdr1(address, &info, (void **)&module, RTLD_DL_LINKMAP) ? module : NULL;
}

/* The runtime of a plugin that was loaded with RTLD_LOCAL is not among the global symbols. */
static void *real(const char *name, const void *caller) {
  static const char *const runtimes[] = {"libstdc++.so.6", "libc++abi.so.1", "libgcc_s.so.1"};
  void *function = dlsym(RTLD_NEXT, name);
  struct link_map *module = function ? NULL : module_at(caller);
  if (module) function = find_in(module->l_name, name);
  for (size_t i = 0; !function && i < sizeof runtimes / sizeof *runtimes; i++) function = find_in(runtimes[i], name);
  return function;
}

static struct raised *record_of(unsigned number) {
  return number && latest - number < KEPT ? &ring[number % KEPT] : NULL;
}

/* The number of the exception that this thread is handling, or 0. */
static unsigned handled_exception(void) {
  const void *type = current_type ? current_type() : NULL;
  for (unsigned number = latest; type && record_of(number); number--)
    if (ring[number % KEPT].type == type) return number;
  return 0;
}

static int add_frame(void *frame, struct walk *walk) {
  int frames = walk->record->frames;
  if (frames >= MOST_FRAMES) return END_OF_STACK;
  /* A return address may belong to the next line, or the next function. */
  walk->record->addresses[frames] = walk->address_of(frame) - 1;
  walk->record->frames = frames + 1;
  return GO_ON;
}

static void remember(const char *kind, const void *type, const void *caller) {
  int (*unwind)(void *, void *) = real("_Unwind_Backtrace", caller);
  unsigned handled = type ? handled_exception() : 0;
  struct raised *record = &ring[__sync_add_and_fetch(&latest, 1) % KEPT];
  record->kind = kind, record->type = type, record->handled = handled;
  record->thread = gettid(), record->frames = 0;
  struct walk walk = {record, real("_Unwind_GetIP", caller)};
  if (unwind && walk.address_of) unwind(add_frame, &walk);
}

static void write_record(int log, const struct raised *record) {
  static char program[PATH_MAX];
  if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) return;
  dprintf(log, "@thrown %s %s\n", record->kind ? record->kind : "raise", record->thread == gettid() ? "here" : "elsewhere");
  for (int i = 0; i < record->frames; i++) {
    struct link_map *module = module_at((void *)record->addresses[i]);
    if (module)
      dprintf(log, "@from (%s+0x%lx)\n", *module->l_name ? module->l_name : program,
              (unsigned long)(record->addresses[i] - module->l_addr));
  }
}

/* The exception at hand and those that it replaced, or else the others, each from the latest back. */
static void write_records(void) {
  int log = log_path && latest ? open(log_path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (log < 0) return;
  unsigned exception = handled_exception(), number = exception ? exception : latest;
  const struct raised *record;
  for (int written = 0; written < MOST_WRITTEN && (record = record_of(number)); written++) {
    if (exception || !record->type) write_record(log, record);
    number = exception ? record->handled : number - 1;
  }
  close(log);
}

void on_throw(void *object, void *type, void *destructor) {
  const void *caller = __builtin_return_address(0);
  if (!current_type) current_type = real("__cxa_current_exception_type", caller);
  remember("exception", type, caller);
  ((void (*)(void *, void *, void *))real("__cxa_throw", caller))(object, type, destructor);
}

int on_raise(uint64_t *exception_class) {
  /* "MOZ\0RUST", which versions of Rust store in either byte order. */
  const uint64_t rust = 0x4d4f5a0052555354;
  const void *caller = __builtin_return_address(0);
  if (*exception_class == rust || *exception_class == __builtin_bswap64(rust)) remember("panic", NULL, caller);
  /* A program with the C++ runtime linked in never calls our `__cxa_throw`. */
  else if (!current_type) remember("raise", NULL, caller);
  return ((int (*)(uint64_t *))real("_Unwind_RaiseException", caller))(exception_class);
}

void on_abort(void) {
  write_records();
  if (!real_abort) real_abort = dlsym(RTLD_NEXT, "abort");
  real_abort();
}

void on_assertion(const char *test, const char *file, unsigned line, const char *function) {
  write_records();
  ((__typeof__(on_assertion) *)dlsym(RTLD_NEXT, "__assert_fail"))(test, file, line, function);
}

/* Beside gcc's ASan, UBSan is a library of its own that misses `log_path`. Its warnings would go to
 * standard error, which the target may flood or close. */
static void redirect_ubsan(void) {
  static char path[PATH_MAX];
  struct link_map *module = __asan_init && __ubsan_handle_add_overflow ? module_at(__ubsan_handle_add_overflow) : NULL;
  if (!module || !strstr(module->l_name, "/libubsan.so")) return;
  void (*report_to)(const char *) = find_in(module->l_name, "__sanitizer_set_report_path");
  if (report_to && snprintf(path, sizeof path, "%s.ubsan", log_path) < PATH_MAX) report_to(path);
}

__attribute__((constructor)) static void install(void) {
  real_abort = dlsym(RTLD_NEXT, "abort");
  if ((log_path = getenv("FPCTL_LOG_PATH"))) redirect_ubsan();
}
