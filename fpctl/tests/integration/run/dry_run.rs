//! `--dry-run`.

use crate::support::*;

#[test]
fn the_printed_commands_run_in_a_shell() {
    let workspace = Workspace::with_target();
    let line = "run -i seeds -o 'it is $(out)' -j 8 -c ./target --afl '-t 5000 -E 1' --dry-run -- ./target @@";
    let commands = succeed(&mut workspace.fpctl(line));
    assert_eq!(workspace.list(""), ["seeds", "target"]);
    let commands: Vec<&str> = commands.lines().collect();
    assert_eq!(commands.len(), 8);
    // Between them, these use every kind of variation.
    for (index, name) in [(1, "secondary-1"), (6, "secondary-6"), (7, "secondary-7")] {
        let output = succeed(workspace.command("sh").args(["-c", commands[index]]));
        assert!(!output.contains("Mistyped"), "{output}");
        assert!(
            workspace
                .path("it is $(out)")
                .join(name)
                .join("fuzzpilot")
                .is_dir()
        );
    }
}

#[test]
fn no_secret_is_printed_and_the_library_stays_packed() {
    let workspace = Workspace::with_target();
    let config = "model:\n  api_key_env: MY_MODEL\n\
        afl:\n  base_env:\n    MY_MODEL: hunter2\n    DB_PASSWORD: hunter2\n    COLOUR: \"\\e[31m\"\n";
    workspace.write("secrets.yaml", config);
    let mut command = built_fpctl(
        &workspace,
        "run --config secrets.yaml -i seeds -o out --dry-run -- ./target",
    );
    command
        .env("FUZZPILOT_MODEL_API_KEY", "hunter2")
        .env("FUZZPILOT_MODEL_ENDPOINT", "http://me:hunter2@localhost/v1");
    let line = succeed(&mut command);
    assert!(
        !line.contains("hunter2") && !line.contains('\x1b'),
        "{line}"
    );
    assert!(line.contains(r#"DB_PASSWORD="$DB_PASSWORD""#), "{line}");
    assert_eq!(
        workspace.list(""),
        ["bin", "secrets.yaml", "seeds", "target"]
    );
}

#[test]
fn the_commands_are_printed_even_if_they_would_fail() {
    let workspace = Workspace::new();
    let output = exit_with(
        1,
        &mut workspace.fpctl("run -i seeds -o out --dry-run -- ./unbuilt"),
    );
    assert!(text(&output.stdout).ends_with("afl-fuzz -i seeds -o out -- ./unbuilt\n"));
    assert!(text(&output.stderr).contains("there is no target"));
}
