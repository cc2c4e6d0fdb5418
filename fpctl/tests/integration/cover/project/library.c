void cold_called_by_library(void);

void cold_in_library(void) { cold_called_by_library(); }
int dead_export(void) { return 1; }

int from_library(int number) {
  if (number == 333) cold_in_library();
  return 0;
}
