// Links only if the header gives its functions C linkage.

#include <fuzzpilot.h>

int main() {
  fuzzpilot_t *pilot = fuzzpilot_new(1);
  fuzzpilot_status status = fuzzpilot_load_pack(pilot, "json");
  fuzzpilot_free(pilot);
  return status != FUZZPILOT_OK;
}
