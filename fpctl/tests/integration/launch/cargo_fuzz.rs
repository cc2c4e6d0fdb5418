//! A Rust project with a cargo-fuzz target.

use crate::support::*;

/// libfuzzer-sys compiles libFuzzer unless it is given one, so this links clang's.
const FUZZ_MANIFEST: &str = r#"[package]
name = "tally-fuzz"
version = "0.0.0"
edition = "2021"

[package.metadata]
cargo-fuzz = true

[dependencies]
libfuzzer-sys = "0.4"
tally = { path = ".." }

[[bin]]
name = "count-marks"
path = "fuzz_targets/count.rs"
"#;
const LIBRARY: &str = r#"pub fn count(text: &[u8]) -> u8 {
    let table = [1, 2, 3];
    match text.strip_prefix(b"tally:") {
        Some([first, ..]) if first.is_ascii_digit() => table[usize::from(first - b'0')],
        _ => 0,
    }
}
"#;
const TARGET: &str =
    "#![no_main]\nlibfuzzer_sys::fuzz_target!(|data: &[u8]| { tally::count(data); });\n";

#[test]
fn its_target_is_built_and_fuzzed_with_libfuzzer_and_a_panic_is_named() {
    let workspace = Workspace::new();
    let package = "[package]\nname = \"tally\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
    workspace.write("tally/Cargo.toml", package);
    workspace.write("tally/src/lib.rs", LIBRARY);
    workspace.write("tally/fuzz/Cargo.toml", FUZZ_MANIFEST.replace('\n', "\r\n"));
    workspace.write("tally/fuzz/fuzz_targets/count.rs", TARGET);
    // The second is a reproducer, so the bug is found however slow the machine is.
    workspace.write("tally/fuzz/corpus/count-marks/fine", "tally:1");
    workspace.write("tally/fuzz/corpus/count-marks/too-high", "tally:7");
    let runtime = succeed(workspace.command("clang").arg("--print-runtime-dir"));
    let runtime = format!(
        "{}/libclang_rt.fuzzer-{}.a",
        runtime.trim(),
        std::env::consts::ARCH
    );
    let launch = |options: &str| {
        let mut launch = workspace.fpctl(&format!("launch tally -o out {options}"));
        // cargo needs its home, and whatever leads it to the registry.
        let is_ours = |name: &str| name.starts_with("AFL_") || name.starts_with("FUZZPILOT_");
        launch.envs(std::env::vars().filter(|(name, _)| !is_ours(name) && name != "PATH"));
        launch.env("CUSTOM_LIBFUZZER_PATH", &runtime);
        launch
    };
    fail_with(&mut launch("--harnesses generated"), &["cargo fuzz add"]);

    let summary = succeed_with_json(&mut launch("--time 2s -j 1 --corpus corpus --json"));
    assert_eq!(summary["build_system"], "cargo-fuzz");
    assert_eq!(summary["harnesses"][0]["name"], "count_marks");
    let bug = &summary["bugs"][0];
    assert_eq!(bug["title"], "panic in tally::count", "{summary:#}");
    let own = bug["stack"]
        .as_array()
        .unwrap()
        .iter()
        .find(|frame| frame["is_own"] == true);
    assert_eq!(
        own.unwrap()["file"],
        workspace.path("tally/src/lib.rs").to_str().unwrap()
    );
    assert_holds(
        &workspace.read("out/campaigns/count_marks/default/fuzzer_setup"),
        &["instance libfuzzer"],
    );
    assert_holds(&workspace.read("out/report.md"), &["| - | - |"]);
    fail_with(
        &mut workspace.fpctl("status out"),
        &["a launch", "out/campaigns"],
    );
    assert!(!workspace.list("corpus/count_marks").is_empty());
    assert_eq!(
        workspace.list("tally/fuzz"),
        ["Cargo.toml", "corpus", "fuzz_targets"]
    );
}
