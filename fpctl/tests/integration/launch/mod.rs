//! `fpctl launch`, on small projects with real builds, a real sandbox and real campaigns.

mod building;
mod cargo_fuzz;
mod generating;
mod model;
mod nightly;

use crate::support::*;

const MAKEFILE: &str = "libnotes.a: notes.o spare.o\n\tar rcs $@ $^\n";
/// Fuzzes the parser, as an author might.
const HARNESS: &str = r#"#include <stdint.h>
#include "notes.h"
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  notes *list = notes_parse((const char *)data, size);
  if (!list) return 0;
  MORE
  notes_free(list);
  return 0;
}
"#;

/// A workspace with the library `notes`, built by make.
fn with_notes() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("notes/notes.h", include_str!("notes.h"));
    workspace.write("notes/notes.c", include_str!("notes.c"));
    workspace.write("notes/spare.c", "int spare(void) { return 1; }\n");
    workspace.write("notes/Makefile", MAKEFILE);
    workspace.write("notes/tests/shopping.txt", "notes:oil,onions,rice");
    workspace
}
