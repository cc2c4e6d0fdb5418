//! AFL++'s other tools may load the library, which then does nothing.

use crate::support::*;
use std::fs;

/// Runs the tool with and without the library, and compares the file or folder `result`.
fn is_unaffected(tool: &str, input: &str) {
    let [with, without] = [true, false].map(|is_loaded| {
        let workspace = Workspace::new();
        workspace.write("seeds/gate", format!("open the {BINARY_WORD} gate"));
        let mut command = workspace.command(afl_tool(tool));
        command
            .args(["-i", input, "-o", "result", "-t", "5000", "--"])
            .arg(Target::ForkingGates.path())
            .env("AFL_ALLOW_TMP", "1")
            // A library that started up would complain of this.
            .env("FUZZPILOT_CONFIG", "missing.yaml");
        if !is_loaded {
            command.env_remove("AFL_CUSTOM_MUTATOR_LIBRARY");
        }
        assert_no_message(&messages_in(&String::from_utf8_lossy(
            &succeed(&mut command).stderr,
        )));
        assert_eq!(
            file_names(&workspace.path(".")),
            ["result", "seeds", "store"]
        );

        let result = workspace.path("result");
        let in_folder = file_names(&result)
            .into_iter()
            .map(|name| result.join(name));
        let files = in_folder.chain(result.is_file().then(|| result.clone()));
        let mut contents: Vec<Vec<u8>> = files.map(|path| fs::read(path).unwrap()).collect();
        contents.sort();
        contents
    });
    assert!(!with.is_empty());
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
