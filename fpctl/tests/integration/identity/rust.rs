//! Rust's names and panics.

use super::{assert_grouped, bugs_of, rows, triage, with_inputs};

const SOURCE: &str = r#"use std::io::Read;
use std::panic::{catch_unwind, resume_unwind, set_hook};
struct Row<T>(T);
impl<T> Row<T> {
    #[inline(never)]
    fn width(&self, c: u8) { assert!(c % 2 == 0); }
}
#[inline(never)]
fn parse(c: u8) {
    Row(0).width(c);
    let height = || assert!(c % 2 == 1);
    height();
}
extern "C" fn from_c(c: u8) { parse(c) }
fn main() {
    let c = std::io::stdin().bytes().next().map_or(0, Result::unwrap);
    match c {
        b'a' | b'b' => if catch_unwind(|| parse(c)).is_err() { std::process::abort() },
        b'c' | b'd' => from_c(c),
        b'e' | b'f' => { set_hook(Box::new(|_| std::process::abort())); parse(c) }
        b'g' | b'h' => {
            let again = || resume_unwind(catch_unwind(|| parse(c)).unwrap_err());
            catch_unwind(again).unwrap_or_else(|_| std::process::abort())
        }
        _ => {}
    }
}
"#;
const TITLES: [&str; 2] = [
    "aceg: panic in t::Row::width",
    "bdfh: panic in t::parse::{closure}",
];

#[test]
fn a_panic_belongs_to_its_place_wherever_it_is_caught() {
    let bugs = bugs_of(
        &with_inputs("abcdefgh"),
        "rustc --edition 2021",
        "t.rs",
        SOURCE,
    );
    assert_eq!(rows(&bugs, "title"), TITLES);
}

#[test]
fn panics_that_the_optimiser_merged_are_apart_even_without_debug_information() {
    let source = r#"use std::io::Read;
#[track_caller] fn need(is_met: bool) { if !is_met { panic!("short") } }
fn width(c: u8) { need(c != b'a') }
fn height(c: u8) { need(c != b'b') }
fn main() {
    let c = std::io::stdin().bytes().next().map_or(0, Result::unwrap);
    width(c);
    height(c);
}
"#;
    let (workspace, compiler) = (with_inputs("ab"), "rustc -O -C panic=abort");
    assert_grouped(&bugs_of(&workspace, compiler, "t.rs", source), "a b");
    workspace.compile(&format!("{compiler} t.rs"), "t");
    assert_grouped(&triage(&workspace, "./t"), "a b");
}

#[test]
fn ids_last_through_other_metadata_and_mangling() {
    let workspace = with_inputs("ab");
    let ids = ["metadata=one", "metadata=two -C symbol-mangling-version=v0"].map(|option| {
        let compiler = format!("rustc --edition 2021 -C panic=abort -C {option}");
        rows(&bugs_of(&workspace, &compiler, "t.rs", SOURCE), "id")
    });
    assert_eq!((ids[0].len(), &ids[0]), (2, &ids[1]));
}
