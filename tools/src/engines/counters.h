/* Finds the edge counters of a libFuzzer harness, which each module has in one section. */

#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_COUNTED_MODULES = 256 };

static struct {
  const uint8_t *start;
  size_t bytes;
} counters[MAX_COUNTED_MODULES];
static size_t counted_modules, counter_bytes;

static void add_section(const uint8_t *file, size_t file_bytes, ElfW(Addr) base) {
  const ElfW(Ehdr) *header = (const void *)file;
  const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
  if (!header->e_shnum || header->e_shoff + header->e_shnum * sizeof *sections > file_bytes) return;
  const char *names = (const char *)file + sections[header->e_shstrndx].sh_offset;
  for (int i = 0; i < header->e_shnum && counted_modules < MAX_COUNTED_MODULES; i++)
    if (!strcmp(names + sections[i].sh_name, "__sancov_cntrs")) {
      counters[counted_modules].start = (const uint8_t *)(base + sections[i].sh_addr);
      counter_bytes += counters[counted_modules++].bytes = sections[i].sh_size;
    }
}

static int add_module(struct dl_phdr_info *module, size_t size, void *unused) {
  (void)size, (void)unused;
  struct stat status;
  int descriptor = open(*module->dlpi_name ? module->dlpi_name : "/proc/self/exe", O_RDONLY);
  if (fstat(descriptor, &status)) return 0;
  void *file = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  close(descriptor);
  if (file == MAP_FAILED) return 0;
  add_section(file, status.st_size, module->dlpi_addr);
  munmap(file, status.st_size);
  return 0;
}

static void find_counters(void) { dl_iterate_phdr(add_module, NULL); }
