//! Harnesses are found by search, keep the library's contracts, and find its bugs.

use super::*;
use std::time::SystemTime;

fn object_dates(workspace: &Workspace) -> Vec<SystemTime> {
    let names = workspace.list("out/build/objects").into_iter();
    let objects = names.filter(|name| name.ends_with(".o"));
    let date = |name| {
        workspace
            .path(&format!("out/build/objects/{name}"))
            .metadata()
    };
    objects
        .map(|name| date(name).unwrap().modified().unwrap())
        .collect()
}

#[test]
fn a_library_without_a_harness_gives_its_bug_and_not_our_misuse() {
    let workspace = with_notes();
    let tree = files_under(&workspace.path("notes"));
    succeed(&mut workspace.fpctl("launch notes -o out --no-fuzzing"));
    let file = "out/harnesses/notes_parse_generated.c";
    assert_eq!(workspace.list("out/harnesses"), ["notes_parse_generated.c"]);
    let code = workspace.read(file);
    assert_holds(
        &code,
        &[
            "notes_parse((const char *)data, size)",
            "notes_print(",
            "free(result)",
        ],
    );
    assert_holds(
        &code,
        &[
            "notes_longest(notes_handle);",
            "notes_digest(",
            "notes_free(notes_handle)",
        ],
    );
    for unwanted in [
        "notes_measure",
        "notes_mail",
        "notes_weigh",
        "NOTES_STYLE_COUNT",
    ] {
        assert!(!code.contains(unwanted), "{code}");
    }

    workspace.write("seeds/overflow", format!("notes:{}", "a".repeat(777)));
    workspace.write("seeds/many", format!("notes:{}", "a,".repeat(50)));
    let line = "launch notes -o out -i seeds --time 1s -j 1 --fail-on-bug";
    exit_with(3, &mut workspace.fpctl(line));
    let summary = workspace.read_json("out/launch.json");
    let (harness, bugs) = (
        &summary["harnesses"][0],
        summary["bugs"].as_array().unwrap(),
    );
    assert_eq!(
        (&harness["origin"], bugs.len()),
        (&"generated".into(), 1),
        "{summary:#}"
    );
    assert_eq!(bugs[0]["title"], "heap-buffer-overflow in notes_parse");
    assert_eq!(
        harness["misuses"][0]["removed"],
        "notes_digest(notes_handle);"
    );
    assert!(!workspace.read(file).contains("notes_digest"));
    let source = workspace.path("notes/notes.c").canonicalize().unwrap();
    assert_holds(
        &workspace.read("out/coverage.lcov"),
        &[&format!("SF:{}\n", source.display())],
    );
    assert_holds(
        &workspace.read("out/report.md"),
        &["| notes_mail | it runs programs"],
    );
    assert_eq!(files_under(&workspace.path("notes")), tree);

    succeed(&mut workspace.fpctl("launch notes -o out --no-fuzzing"));
    let before = object_dates(&workspace);
    workspace.write("notes/spare.c", "int spare(void) { return 22; }\n");
    succeed(&mut workspace.fpctl("launch notes -o out --no-fuzzing"));
    let rebuilt = object_dates(&workspace)
        .into_iter()
        .filter(|date| !before.contains(date));
    // One is the changed file, and the other the test of the headers.
    assert_eq!(rebuilt.count(), 2);
    assert_eq!(
        workspace.read_json("out/launch.json")["bugs"][0]["id"],
        bugs[0]["id"]
    );
}

const SHEET: &str = r#"#pragma once
#include <iosfwd>
#include <string>
#include <vector>
namespace sheets {
class Sheet {
public:
  void load(std::istream &from, bool is_strict = false);
  std::string render(int width = 8) const;
private:
  std::vector<std::string> cells;
};
}
"#;
const SHEET_CODE: &str = r#"#include <sheets/sheet.hpp>
#include <istream>
#include <stdexcept>
void sheets::Sheet::load(std::istream &from, bool is_strict) {
  for (std::string cell; std::getline(from, cell, ',');) {
    if (is_strict && cell.empty()) throw std::runtime_error("empty");
    cells.push_back(cell);
  }
}
std::string sheets::Sheet::render(int width) const {
  std::string text;
  for (auto &cell : cells) text += cell.size() > 3 ? cell.substr(0, width) : "-";
  return text;
}
"#;

#[test]
fn a_class_in_a_cmake_project_is_made_fed_and_used() {
    let workspace = Workspace::new();
    let lists = "cmake_minimum_required(VERSION 3.10)\nproject(sheets CXX)\n\
        add_library(sheets SHARED sheet.cpp)\ntarget_include_directories(sheets PUBLIC include)\n";
    workspace.write("sheets/CMakeLists.txt", lists);
    workspace.write("sheets/include/sheets/sheet.hpp", SHEET);
    workspace.write("sheets/sheet.cpp", SHEET_CODE);
    let summary =
        succeed_with_json(&mut workspace.fpctl("launch sheets -o out --no-fuzzing --json"));
    assert_eq!(summary["build_system"], "CMake");
    let code = workspace.read("out/harnesses/sheets_Sheet_load_generated.cpp");
    assert_holds(
        &code,
        &[
            "new sheets::Sheet()",
            "->load(from_arg",
            "->render(",
            "delete sheet_handle;",
        ],
    );
    assert_holds(&workspace.read("out/compile_commands.json"), &["sheet.cpp"]);
}

const NUMBERS: &str = r#"#include <stddef.h>
typedef struct numbers numbers;
typedef struct span { const char *start; size_t count; } span;
numbers *numbers_parse(const char *text);
char *numbers_print(const numbers *list);
void numbers_free(numbers *list);
int span_parse(span *result, size_t text_size, const char text_buffer[text_size]);
void span_free(span *self);
int numbers_draw(const char *pixels, int width, int height, int pixel_size);
#ifdef NUMBERS_IMPLEMENTATION
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct numbers { long values[8]; int count; };
numbers *numbers_parse(const char *text) {
  numbers *list = calloc(1, sizeof *list);
  for (char *end; list->count < 8 && *text >= '0' && *text <= '9'; text = end + (*end == ','))
    list->values[list->count++] = strtol(text, &end, 10);
  return list->count ? list : (free(list), NULL);
}
char *numbers_print(const numbers *list) {
  char *text = calloc(8, 24);
  for (int at = 0; at < list->count; at++) sprintf(text + strlen(text), "%ld,", list->values[at]);
  return text[0] == '9' && text[1] == '9' && text[2] == ',' ? (text[0] = '-', text) : text;
}
void numbers_free(numbers *list) { free(list); }
int span_parse(span *result, size_t text_size, const char text_buffer[text_size]) {
  result->start = strndup(text_buffer, text_size);
  for (size_t at = 0; at < text_size; at++)
    if (text_buffer[at] == 'a') result->count += strtol(result->start, NULL, 10);
  return 0;
}
void span_free(span *self) { free((char *)self->start); }
int numbers_draw(const char *pixels, int width, int height, int pixel_size) {
  return pixels[0] == 'a' ? pixels[width * height * pixel_size] : 0;
}
#endif
"#;

#[test]
fn text_that_does_not_read_back_is_reported_but_not_as_a_bug() {
    let workspace = Workspace::new();
    workspace.write("numbers/numbers.h", NUMBERS);
    succeed(&mut workspace.fpctl("launch numbers -o out --no-fuzzing"));
    let names = ["numbers_parse", "numbers_parse_round_trip", "span_parse"];
    assert_eq!(
        workspace.list("out/harnesses"),
        names.map(|it| format!("{it}_generated.c"))
    );
    assert_holds(
        &workspace.read("out/harnesses/span_parse_generated.c"),
        &["span_parse(&span_handle_storage, size, "],
    );
    let plain = workspace.read("out/harnesses/numbers_parse_generated.c");
    assert!(!plain.contains("read_options"), "{plain}");

    for name in [names[0], names[2]] {
        std::fs::remove_file(workspace.path(&format!("out/harnesses/{name}_generated.c"))).unwrap();
    }
    workspace.write("seeds/odd", "99,1");
    let summary = succeed_with_json(
        &mut workspace.fpctl("launch numbers -o out -i seeds --time 1s -j 1 --fail-on-bug --json"),
    );
    let input = summary["harnesses"][0]["round_trip_failures"][0]
        .as_str()
        .unwrap();
    assert!(
        std::fs::read(input)
            .unwrap()
            .trim_ascii_start()
            .contains(&b'9'),
        "{summary:#}"
    );
}

const SCANNER: &str = r#"#include <stddef.h>
typedef struct scanner scanner;
typedef size_t (*scanner_read_fn)(void *user, unsigned char *buffer, size_t size);
scanner *scanner_new(void);
void scanner_set_input(scanner *self, scanner_read_fn read, void *user);
int scanner_next(scanner *self);
void scanner_delete(scanner *self);
#ifdef SCANNER_IMPLEMENTATION
#include <stdlib.h>
struct scanner { scanner_read_fn read; void *user; volatile int digits, words; };
scanner *scanner_new(void) { return calloc(1, sizeof(scanner)); }
void scanner_set_input(scanner *self, scanner_read_fn read, void *user) { self->read = read, self->user = user; }
int scanner_next(scanner *self) {
  unsigned char byte;
  if (!self->read(self->user, &byte, 1)) return 0;
  if (byte >= '0' && byte <= '9') self->digits++;
  else if (byte == ' ') self->words++;
  return 1;
}
void scanner_delete(scanner *self) { free(self); }
#endif
"#;

#[test]
fn a_single_header_that_reads_through_a_callback_is_driven_in_a_loop() {
    let workspace = Workspace::new();
    workspace.write("scanner/scanner.h", SCANNER);
    succeed(&mut workspace.fpctl("launch scanner -o out --no-fuzzing"));
    let code = workspace.read("out/harnesses/scanner_set_input_generated.c");
    assert_holds(
        &code,
        &[
            "return read_input(p1, p2);",
            "round++",
            "scanner_next(",
            "scanner_delete(",
        ],
    );
}

const TREE: &str = r#"#include "tree.h"
#include <stdlib.h>
struct tree { int depth; };
tree *tree_new(const char *version) { return *version ? calloc(1, sizeof(tree)) : NULL; }
void tree_free(tree *top) { free(top); }
tree *tree_load(tree *top, const char *text) {
  for (; *text; text++) {
    if (*text == '(') top->depth++;
    if (*text == ')' && top->depth-- == 0) return NULL;
  }
  return top;
}
"#;

#[test]
fn an_object_that_a_call_returns_again_is_released_once_and_on_errors_too() {
    let workspace = Workspace::new();
    workspace.write("tree/tree.c", TREE);
    workspace.write(
        "tree/tree.h",
        "#define TREE_MINOR_VERSION 3\ntypedef struct tree tree;\ntree *tree_new(const char *version);\nvoid tree_free(tree *top);\n\
         tree *tree_load(tree *top, const char *text);\n",
    );
    succeed(&mut workspace.fpctl("launch tree -o out --no-fuzzing"));
    workspace.write("valid", "()");
    workspace.write("invalid", ")");
    let mut harness = workspace.command(workspace.path("out/build/asan/tree_load_generated"));
    succeed(
        harness
            .args(["valid", "invalid"])
            .env("ASAN_OPTIONS", "detect_leaks=1"),
    );
    let code = workspace.read("out/harnesses/tree_load_generated.c");
    assert_holds(&code, &["tree_free(tree_handle);"]);
}
