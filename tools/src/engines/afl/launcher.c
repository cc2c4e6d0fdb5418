/* Given to afl-fuzz as the cmplog binary, where afl-fuzz would run that as the main target too.
 * It becomes the real cmplog binary in cmplog's fork server, and the target anywhere else.
 *
 * It is linked statically, because the target's preloaded libraries need the target's symbols. */

#include <stdlib.h>
#include <unistd.h>

/* fpctl writes the two paths over these texts. */
char target_path[4096] = "FPCTL-TARGET-PATH";
char cmplog_path[4096] = "FPCTL-CMPLOG-PATH";

int main(int argc, char **argv) {
  (void)argc;
  /* afl-fuzz sets this variable for cmplog's fork server alone. */
  if (getenv("___AFL_EINS_ZWEI_POLIZEI___")) {
    argv[0] = cmplog_path;
    execv(cmplog_path, argv);
  } else {
    execv(target_path, argv);
  }
  return 127;
}
