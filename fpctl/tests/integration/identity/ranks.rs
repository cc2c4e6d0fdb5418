//! Whose bug it is, and how bad.

use super::{bugs_of, rows, triage, with_inputs};

#[test]
fn an_overflow_of_zeros_is_no_null_dereference() {
    let source = "#include <string.h>\nint length = 200;\n\
        void clear(void) { char local[8]; memset(local, 0, length); }\nint main(void) { clear(); }\n";
    let bugs = bugs_of(&with_inputs("a"), "gcc -fno-stack-protector", "t.c", source);
    assert_eq!(rows(&bugs, "title"), ["a: stack-smashing"]);
    assert_eq!(rows(&bugs, "severity"), ["a: memory-corruption"]);
}

#[test]
fn leaks_are_their_own_class_and_a_large_one_hides_none() {
    let source = r#"#include <stdio.h>
#include <stdlib.h>
void *volatile kept;
int main(void) {
  if (getchar() == 'a') kept = (void *)(long)*(char *)kept;
  for (int i = 0; i < 9; i++) kept = malloc(999);
  for (int i = 0; i < 9; i++) kept = malloc(9);
}
"#;
    let bugs = bugs_of(
        &with_inputs("ab"),
        "clang -fsanitize=address",
        "t.c",
        source,
    );
    assert_eq!(rows(&bugs, "rank"), ["a: target-bug", "b: leak", "b: leak"]);
    assert_eq!(
        [&bugs[0]["severity"], &bugs[1]["severity"]],
        ["denial-of-service", "leak"]
    );
}

#[test]
fn a_harness_of_two_files_is_told_from_the_library_in_any_folder() {
    let layouts = [
        ["fuzz/entry.c", "fuzz/input.c", "src/parse.c", "harness-bug"],
        ["entry.c", "fuzz_input.c", "fuzzy.c", "harness-bug"],
        // Here `input.c` is as much the library's as `parse.c`.
        ["fuzz/entry.c", "fuzz/input.c", "fuzz/parse.c", "target-bug"],
    ];
    for [entry, helper, library, rank] in layouts {
        let workspace = with_inputs("a");
        let crash = |name, letter| {
            format!("void {name}(int c) {{ if (c == '{letter}') *(volatile int *)0 = 1; }}")
        };
        workspace.write(helper, crash("prepare", 'a'));
        workspace.write(library, crash("parse", 'b'));
        let source = "void prepare(int), parse(int);\n\
            int LLVMFuzzerTestOneInput(const char *data, long size) { prepare(*data); parse(*data); return 0; }\n\
            int main(void) { char c = getchar(); return LLVMFuzzerTestOneInput(&c, 1); }\n";
        let bugs = bugs_of(
            &workspace,
            &format!("gcc -w {helper} {library}"),
            entry,
            source,
        );
        assert_eq!(rows(&bugs, "rank"), [format!("a: {rank}")], "{helper}");
        workspace.write("in/b", "b");
        assert_eq!(
            rows(&triage(&workspace, "./t"), "rank"),
            [format!("a: {rank}"), "b: target-bug".into()]
        );
    }
}
