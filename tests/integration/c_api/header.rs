//! The header and the library's symbols match the Rust source and each other.

use super::programs::{build, source};
use fuzzpilot_test_support::{Workspace, beside_test, succeed};
use std::collections::BTreeSet;
use std::process::Command;
use std::{env, fs};

fn generated_header() -> String {
    let mut header = Vec::new();
    cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file(source("ffi/c/cbindgen.toml")).unwrap())
        .with_src(source("ffi/c/src/lib.rs"))
        .generate()
        .unwrap()
        .write(&mut header);
    String::from_utf8(header).unwrap()
}

#[test]
fn is_current_and_works_from_cpp() {
    let (path, generated) = (source("include/fuzzpilot.h"), generated_header());
    if env::var_os("FUZZPILOT_TEST_WRITE_HEADER").is_some() {
        fs::write(&path, &generated).unwrap();
    }
    assert!(
        fs::read_to_string(path)
            .unwrap()
            .lines()
            .eq(generated.lines()),
        "include/fuzzpilot.h is stale. Regenerate it with:\n\
         FUZZPILOT_TEST_WRITE_HEADER=1 cargo test --test integration c_api::header"
    );
    let program = build("clang++", &["tests/integration/c_api/from_cpp.cpp"]);
    succeed(&mut Workspace::new().command(program));
}

/// A mutator that links to the library would inherit any `afl_custom_*` hook in it.
#[test]
fn declares_all_that_the_library_exports_and_no_afl_hook() {
    let symbols = succeed(
        Command::new("nm")
            .args(["--dynamic", "--defined-only"])
            .arg(beside_test("libfuzzpilot_c.so")),
    );
    let exported: BTreeSet<&str> = symbols
        .lines()
        .filter_map(|line| line.split(' ').next_back())
        .collect();
    let header = generated_header();
    let declared: BTreeSet<&str> = header
        .lines()
        .filter(|line| line.starts_with(char::is_alphabetic))
        .filter_map(|line| line.split_once('(')?.0.rsplit([' ', '*']).next())
        .collect();
    assert_eq!(exported, declared);
    assert!(exported.contains("fuzzpilot_mutate"));
    assert!(!symbols.contains("afl_custom_"), "{symbols}");
}
