/* Does what is hard to trace. The input's first byte picks the trick, and its second which way the
 * trick's own branch goes. It aborts unless the trick had its usual result. */
#include <cmath>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <dlfcn.h>
#include <stdexcept>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>
#include <vector>

static volatile int way, sink;
/* Each use has a branch of its own, which is reached only if tracing has outlasted the trick. */
#define BRANCH() ({ if (way) sink = __LINE__; else sink += 2; })

#ifdef PLUGIN
extern "C" int answer(int which) {
  way = which;
  BRANCH();
  return PLUGIN;
}
#else
extern "C" int data_in_code(), flags_across_branches(long), red_zone(long), own_bytes();
asm(".text\n"
    /* The call's return address is that of a text, which looks like the start of an instruction. */
    "data_in_code: call 1f; .byte 0xe8, 0x2a, 0x0f\n"
    "1: pop %rax; movzbl 1(%rax), %eax; ret\n"
    "flags_across_branches: xor %eax, %eax; cmp $5, %rdi; js 2f; nop\n"
    "2: call 3f; mov $3, %ecx; 4: loop 4b; adc $0, %eax; ret\n"
    "3: lea 5f(%rip), %rdx; jmp *%rdx; 5: ret\n"
    "red_zone: mov %rdi, -128(%rsp); lea 6f(%rip), %rax; mov %rax, -8(%rsp); jmp *-8(%rsp)\n"
    "6: test %rdi, %rdi; jz 7f; setz %al; 7: mov -128(%rsp), %rax; ret\n"
    "own_bytes: movzwl own_bytes(%rip), %eax; ret\n");

static jmp_buf back;
static ucontext_t outer, inner;

__attribute__((noinline)) static int table(int key) {
  switch (key) {
    case 0: sink = 11; return sink * 3;
    case 1: sink ^= 12; sink = 1; return sink + 40;
    case 2: return sink - 7;
    case 3: return sink / 5;
    case 4: return sink << 2;
    case 5: return sink % 9;
  }
  return 0;
}

static int from_plugin(const char *path) {
  void *plugin = dlopen(path, RTLD_NOW);
  int result = ((int (*)(int))dlsym(plugin, "answer"))(way);
  dlclose(plugin);
  return result;
}

static bool perform(int trick) {
  switch (trick) {
    case 't': return table(way) == (way ? 41 : 33);
    case 'p': return from_plugin("./one.so") == 1 && from_plugin("./two.so") == 2 && from_plugin("./one.so") == 1;
    case 'h': {
      std::vector<std::thread> threads;
      for (int i = 0; i < 80; i++) threads.emplace_back([] { sink = std::lgamma(sink + 3.5); BRANCH(); });
      for (auto &thread : threads) thread.join();
      return true;
    }
    case 'f': {
      int status;
      if (!fork()) BRANCH(), _exit(7);
      return wait(&status) > 0 && WEXITSTATUS(status) == 7 && !system("test -z \"$LD_PRELOAD$__AFL_SHM_ID\"");
    }
    case 'e':
      try {
        std::vector<int>().at(3);
      } catch (const std::out_of_range &) {
        return BRANCH(), true;
      }
      return false;
    case 'l':
      if (!setjmp(back)) longjmp(back, 1);
      return BRANCH(), true;
    case 's':
      signal(SIGUSR1, [](int) { sink = -1; });
      return !raise(SIGUSR1) && sink == -1 && (BRANCH(), true);
    case 'c': {
      static char stack[1 << 16];
      getcontext(&inner);
      inner.uc_stack = {stack, 0, sizeof stack}, inner.uc_link = &outer;
      makecontext(&inner, [] { BRANCH(); }, 0);
      return !swapcontext(&outer, &inner);
    }
    case 'q': {
      int numbers[] = {3, 1, 2};
      qsort(numbers, 3, sizeof(int), [](const void *a, const void *b) { BRANCH(); return *(int *)a - *(int *)b; });
      timespec now;
      return numbers[0] == 1 && !clock_gettime(CLOCK_REALTIME, &now) && now.tv_sec > 1e9;
    }
    case 'a':
      return data_in_code() == 0x2a && flags_across_branches(2) == 1 && flags_across_branches(9) == 0 &&
             red_zone(77) == 77 && own_bytes() == 0xb70f && (BRANCH(), true);
    case 'j': {
      BRANCH();
      void *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      return ((int (*)())memcpy(code, "\xb8\x09\0\0\0\xc3", 6))() == 9;
    }
  }
  return false;
}

int main() {
  int trick = getchar();
  way = getchar() & 1;
  if (!perform(trick)) abort();
  /* What follows a trick must not differ by its way, or it would hide that the trick went unseen. */
  _exit(0);
}
#endif
