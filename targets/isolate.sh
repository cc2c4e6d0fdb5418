# Sourced by a target's build.sh.

# Prepares the objects in this folder for budget.h and restart.h. Each symbol NAME among the arguments becomes
# host_NAME, which the harness defines.
isolate() {
  local name object options=(--rename-section .data=program_data --rename-section .bss=program_bss)
  for name in malloc calloc realloc free strdup strndup exit; do options+=(--redefine-sym "$name=budget_$name"); done
  for name; do options+=(--redefine-sym "$name=host_$name"); done
  for object in ./*.o; do objcopy "${options[@]}" "$object"; done
}
