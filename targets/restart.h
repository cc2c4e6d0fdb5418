/* Lets a program that was written to run once run again in the same process.
 * isolate.sh renames the program's .data and .bss to program_data and program_bss. */
#include <stdlib.h>
#include <string.h>

extern char __start_program_data[], __stop_program_data[], __start_program_bss[], __stop_program_bss[];

/* Not memcpy, since AddressSanitizer would object to its own guard zones between the variables. */
__attribute__((no_sanitize("address", "coverage"), no_builtin)) static void copy_unchecked(char *into, const char *from,
                                                                                           size_t size) {
  size_t at = 0;
  for (; at + 64 <= size; at += 64) __builtin_memcpy_inline(into + at, from + at, 64);
  for (; at < size; at++) into[at] = from[at];
}

static char *initial_data, *initial_bss;

__attribute__((constructor)) static void save_variables(void) {
  size_t data_size = __stop_program_data - __start_program_data, bss_size = __stop_program_bss - __start_program_bss;
  copy_unchecked(initial_data = malloc(data_size), __start_program_data, data_size);
  copy_unchecked(initial_bss = malloc(bss_size), __start_program_bss, bss_size);
}

static void restore_variables(void) {
  copy_unchecked(__start_program_data, initial_data, __stop_program_data - __start_program_data);
  copy_unchecked(__start_program_bss, initial_bss, __stop_program_bss - __start_program_bss);
}
