/* A target with a branch for each of a few letters. It reads the file in argv[1], or stdin;
 * with -DHARNESS it is a libFuzzer-style harness, which AFL++ runs in persistent mode.
 * An input that begins with ! aborts it, and one that begins with ~ hangs it. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

extern char **environ;
static volatile int state;

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t len) {
  if (len && input[0] == '!') abort();
  if (len && input[0] == '~') {
    close(open("hanging", O_CREAT | O_WRONLY, 0600));
    for (;;) pause();
  }
  for (size_t at = 0; at < len; at++) switch (input[at]) {
      case 'a': state = 1; break;
      case 'b': state = 2; break;
      case 'c': state = 3; break;
      case 'x': state = 4; break;
    }
  return 0;
}

#ifndef HARNESS
/* Spoils its input file, notes its environment, and leaves a process behind. */
static void misbehave(const char *input) {
  dprintf(open(input, O_WRONLY | O_TRUNC), "spoiled");
  int notes = open("environment", O_CREAT | O_WRONLY | O_APPEND, 0600);
  for (char **setting = environ; *setting; setting++) dprintf(notes, "%s\n", *setting);
  if (fork() == 0) {
    setsid();
    sleep(100);
    _exit(0);
  }
}

int main(int argc, char **argv) {
  uint8_t input[64];
  ssize_t len = read(argc > 1 ? open(argv[1], O_RDONLY) : STDIN_FILENO, input, sizeof input);
  if (argc > 1 && getenv("TARGET_MISBEHAVES")) misbehave(argv[1]);
  return len < 0 || LLVMFuzzerTestOneInput(input, len);
}
#endif
