//! AFL++'s other tools may load the library, which then does nothing.

use super::*;
use std::fs;

/// Runs the tool with and without the library, and compares the file or folder `result`.
fn is_unaffected(tool: &str, input: &str) {
    let [with, without] = [true, false].map(|is_loaded| {
        let workspace = Workspace::with_store();
        workspace.write("seeds/gate", format!("open the {BINARY_WORD} gate"));
        let mut command = workspace.with_library(tool);
        command
            .args(["-i", input, "-o", "result", "-t", "5000", "--"])
            .arg(Fixture::ForkingGates.path())
            .env("AFL_ALLOW_TMP", "1")
            // A library that started up would complain of this.
            .env("FUZZPILOT_CONFIG", "missing.yaml");
        if !is_loaded {
            command.env_remove("AFL_CUSTOM_MUTATOR_LIBRARY");
        }
        assert_no_message(&messages_in(&String::from_utf8_lossy(
            &exit_with(0, &mut command).stderr,
        )));
        assert_eq!(
            file_names(&workspace.path(".")),
            ["result", "seeds", "store"]
        );

        let result = workspace.path("result");
        let mut contents: Vec<Vec<u8>> = if result.is_dir() {
            files_under(&result).into_values().collect()
        } else {
            vec![fs::read(result).unwrap()]
        };
        contents.sort();
        contents
    });
    assert!(with.iter().any(|content| !content.is_empty()));
    assert_eq!(with, without);
}

#[test]
fn afl_showmap() {
    is_unaffected("afl-showmap", "seeds");
}

#[test]
fn afl_cmin() {
    is_unaffected("afl-cmin", "seeds");
}

#[test]
fn afl_tmin() {
    is_unaffected("afl-tmin", "seeds/gate");
}
