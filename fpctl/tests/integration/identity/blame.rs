//! A helper's failure is its caller's bug, and a function's own failure is one bug for all callers.

use super::{assert_grouped, bugs_of, rows, with_inputs};

#[test]
fn checks_through_a_logging_object_are_apart() {
    let source = r#"#include <cstdio>
#include <cstdlib>
struct Note {
  bool is_final;
  void quit() { if (is_final) abort(); }
  void send() { fflush(stderr); quit(); }
  void flush() { send(); }
  Note &operator<<(const char *text) { fputs(text, stderr); return *this; }
  ~Note() {
    fputs("\n", stderr);
    flush();
  }
};
#define CHECK(test) if (test) ; else Note{true} << #test
void width(int c) { CHECK(c != 'a' && c != 'A'); }
void height(int c) { CHECK(c != 'b'); }
void depth(int c) { CHECK(c != 'c'); }
void detour(int c) { width(c); }
int main() {
  int c = getchar();
  if (c == 'A') detour(c);
  width(c); height(c); depth(c);
}
"#;
    for compiler in ["clang++", "g++ -O1 -fno-inline"] {
        let bugs = bugs_of(&with_inputs("Aabc"), compiler, "t.cc", source);
        assert_grouped(&bugs, "Aa b c");
        assert!(rows(&bugs, "title")[1].ends_with("called by height"));
    }
}

#[test]
fn helpers_that_abort_are_known_by_their_code_whatever_their_names() {
    let source = r#"#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
void insist(int holds) { assert(holds); }
void complain(const char *why) {
  fputs("sorry: ", stderr);
  fputs(why, stderr);
  fputs("\n", stderr);
  fflush(stderr);
  abort();
}
void guard(int holds) { if (!holds) __builtin_trap(); }
void own(int c) { assert(c < 'x'); }
int main(void) {
  int c = getchar();
  insist(c != 'a');
  insist(c != 'b');
  if (c == 'c') complain("c");
  if (c == 'd') complain("d");
  guard(c != 'e');
  guard(c != 'f');
  if (c == 'x') own(c);
  own(c);
}
"#;
    let bugs = bugs_of(&with_inputs("abcdefxy"), "clang", "t.c", source);
    assert_grouped(&bugs, "a b c d e f xy");
}

#[test]
fn a_copying_loop_or_a_long_wrapper_is_not_the_bug() {
    let source = r#"#include <stdio.h>
#include <string.h>
char name[4], title[4], text[99];
int calls, bytes;
void transfer(char *to, const char *from, int length) {
  for (int i = 0; i < length; i++) to[i] = from[i];
}
void put(char *to, const char *from, int length) {
  if (!to) return;
  if (!from) return;
  calls++;
  bytes += length;
  memcpy(to, from, length);
}
int main(void) {
  int c = getchar();
  if (c == 'a') transfer(name, text, 9);
  if (c == 'b') transfer(title, text, 9);
  if (c == 'c') put(name, text, 9);
  if (c == 'd') put(title, text, 9);
}
"#;
    let bugs = bugs_of(
        &with_inputs("abcd"),
        "clang -fsanitize=address",
        "t.c",
        source,
    );
    assert_grouped(&bugs, "a b c d");
}

#[test]
fn assertions_that_the_optimiser_merged_are_apart() {
    let source = "#include <assert.h>\n#include <stdio.h>\nint main(void) {\n  int c = getchar();\n\
        assert(c != 'a');\n  puts(\"\");\n  assert(c != 'b');\n}\n";
    assert_grouped(
        &bugs_of(&with_inputs("ab"), "clang -Oz", "t.c", source),
        "a b",
    );
}

#[test]
fn calls_of_a_helper_that_the_optimiser_merged_are_apart() {
    let source = r#"#include <stdio.h>
#include <stdlib.h>
static void die(const char *why) { fprintf(stderr, "%s\n", why); abort(); }
int main(void) {
  int c = getchar();
  if (c == 'a' || c == 'b') {
    if (c == 'a') die("bad width");
    else die("bad height");
  }
}
"#;
    assert_grouped(
        &bugs_of(&with_inputs("ab"), "clang -O2", "t.c", source),
        "a b",
    );
}

#[test]
fn a_folder_named_like_a_runtimes_is_the_targets() {
    let source = "#include <stdio.h>\nint *p;\nvoid one(void) { *p = 1; }\nvoid two(void) { *p = 2; }\n\
        int main(void) { getchar() == 'a' ? one() : two(); }\n";
    let file = "rustc/sysdeps/usr/include/lib/clang/my (c++) 1/t.c";
    let workspace = with_inputs("ab");
    assert_grouped(&bugs_of(&workspace, "gcc", file, source), "a b");
    workspace.install("t", "my (old) builds+0x1/libc-like.so");
    assert_grouped(
        &super::triage(&workspace, "'./my (old) builds+0x1/libc-like.so'"),
        "a b",
    );
}

#[test]
fn what_the_target_prints_changes_nothing() {
    let source = r#"#include <assert.h>
#include <stdio.h>
int sum = 2147483647;
void flood(void) { for (int i = 0; i < 200; i++) fprintf(stderr, "%9999d", i); }
int main(void) {
  int c = getchar();
  if (c == 'B') freopen("/dev/null", "w", stderr);
  if (c == 'C') fputs("thread 'main' panicked at t.c:1:1:\nboo\n", stderr);
  assert(c != 'b' && c != 'B' && c != 'C');
  if (c == 'A') flood();
  sum += 1;
  if (c == 'A') flood();
}
"#;
    let bugs = bugs_of(
        &with_inputs("aAbBC"),
        "gcc -w -fsanitize=address,undefined",
        "t.c",
        source,
    );
    assert_eq!(
        rows(&bugs, "kind"),
        ["Aa: signed-integer-overflow", "BCb: assertion-failure"]
    );
}
