//! The tracer changes nothing that a program does, and sees its branches wherever they run.
#![cfg(target_arch = "x86_64")]

use super::*;

/// In `tricks.cc`: a jump table, plugins, threads, fork, exceptions, longjmp, a signal, contexts, a
/// callback, hand-written code and generated code.
const TRICKS: &str = "tphfelscqaj";

fn check_tricks(flags: &str) {
    let workspace = Workspace::new();
    install(
        &workspace,
        &format!("g++ -s {flags}"),
        "tricks.cc",
        "-pthread",
        "target",
    );
    for (number, name) in [(1, "one.so"), (2, "two.so")] {
        let compiler = format!("g++ -s -O2 -shared -fPIC -DPLUGIN={number}");
        install(&workspace, &compiler, "tricks.cc", "", name);
    }
    for (trick, way) in TRICKS.chars().flat_map(|trick| [(trick, 0), (trick, 1)]) {
        workspace.write(&format!("inputs/{trick}{way}"), format!("{trick}{way}"));
    }
    let line = succeed(
        &mut workspace.fpctl("run -i inputs -o out --binary-only=builtin --dry-run -- ./target"),
    );
    let words = shlex::split(&line).unwrap();
    let tracer = words
        .iter()
        .find_map(|word| word.strip_prefix("AFL_PRELOAD="))
        .unwrap();
    // afl-showmap writes no map for a run that crashes. Each call has a fork server of its own.
    for maps in ["maps", "again"] {
        let mut showmap = workspace.command("afl-showmap");
        showmap.args([
            "-q", "-e", "-t", "60000", "-i", "inputs", "-o", maps, "-Z", "--", "./target",
        ]);
        succeed(showmap.env("AFL_PRELOAD", tracer));
    }
    for trick in TRICKS.chars() {
        let map = |folder: &str, way: u8| workspace.read(&format!("{folder}/{trick}{way}"));
        assert!(
            !map("maps", 0).is_empty() && !map("maps", 1).is_empty(),
            "{trick} has failed"
        );
        assert_ne!(map("maps", 0), map("maps", 1), "{trick} is not traced");
        assert_eq!(
            map("maps", 1),
            map("again", 1),
            "{trick} has moved in the map"
        );
    }
}

#[test]
fn in_an_optimised_position_independent_program() {
    check_tricks("-O2 -fPIE -pie");
}

#[test]
fn in_a_plain_program_at_a_fixed_address() {
    check_tricks("-O0 -fno-PIE -no-pie");
}
