//! Targets that misbehave, odd folders, and Ctrl-C.

use super::{bug_of, bugs, each, triage, zoo};
use crate::support::*;
use serde_json::{Value, json};
use std::fs;

const NULL_WRITE: &str = "SIGSEGV (null dereference) in write_null";

#[test]
fn a_program_on_standard_input_may_quote_libfuzzer_and_crash_in_a_child() {
    let workspace = zoo("clang", &["crash_in_child"]);
    let findings = triage(&workspace, "crashes -n 1 -- ./zoo");
    assert_eq!(findings["target"]["args"], json!([]));
    let message = each(&findings, "message")[0];
    assert!(message.contains("child process"), "{message}");
}

#[test]
fn a_target_may_lie_flood_fork_and_destroy_its_input() {
    let crashing = [
        "write_null",
        "lie and crash",
        "flood",
        "crash_in_child",
        "vandalise",
    ];
    let harmless = ["daemonise", "lie", "tell_secrets"];
    let workspace = zoo("clang", &[&crashing[..], &harmless].concat());
    workspace.link_outside("daemons");
    let mut command = workspace.fpctl("triage crashes --json --timeout 1m -- ./zoo @@");
    command.env("FUZZPILOT_MODEL_API_KEY", "key");
    command.env("FUZZPILOT_WEBHOOK_URL", "http://127.0.0.1:1/hook");
    let findings: Value = serde_json::from_str(&succeed(&mut command)).unwrap();
    assert_eq!(each(&findings, "title"), [NULL_WRITE]);
    let paths = harmless.map(|input| format!("crashes/{input}"));
    assert_eq!(findings["not_reproduced"], json!(paths));
    assert_eq!(workspace.read("crashes/vandalise"), "vandalise");
    let daemons = workspace.read("daemons");
    assert_eq!(daemons.lines().count(), 3);
    for daemon in daemons.lines() {
        let daemon = daemon.parse().unwrap();
        wait_until("the daemon's end", || processes::has_ended(daemon));
    }
}

#[test]
fn a_false_header_does_not_replace_a_sanitizers_own() {
    let workspace = zoo(
        "gcc -fsanitize=address,undefined",
        &["lie", "lie and crash"],
    );
    let findings = triage(&workspace, "crashes -n 1 -- ./zoo @@");
    assert_eq!(each(&findings, "title"), ["null-pointer-use in write_null"]);
    assert_eq!(findings["not_reproduced"], json!(["crashes/lie"]));
}

#[test]
fn any_file_name_will_do() {
    let workspace = zoo("clang", &[]);
    let names = [
        "-rf",
        "a b",
        "deep/er",
        "id:0,sig:11",
        "new\nline\x1b[2J",
        "$(touch x)",
    ];
    for name in names {
        workspace.write(&format!("crashes/{name}"), format!("write_null {name}"));
    }
    workspace.write("crashes/README.txt", "divide");
    workspace.write("crashes/empty", "");
    succeed(workspace.command("mkfifo").arg("crashes/pipe"));
    let before = workspace.list("crashes");
    fs::rename(workspace.path("zoo"), workspace.path("the 'zoo'")).unwrap();

    let findings = triage(&workspace, "crashes/ -o 'o u t' -- \"./the 'zoo'\" @@");
    assert_eq!(each(&findings, "title"), [NULL_WRITE]);
    assert!(
        names
            .iter()
            .all(|name| bug_of(&findings, name) == &bugs(&findings)[0])
    );
    assert_eq!(findings["not_reproduced"], json!(["crashes/empty"]));
    let skipped = json!([{"path": "crashes/pipe", "reason": "not a regular file"}]);
    assert_eq!(findings["skipped"], skipped);
    assert_eq!(workspace.list("crashes"), before);
    let command = findings["bugs"][0]["command"].as_str().unwrap();
    let ending = succeed(
        workspace
            .command("sh")
            .args(["-c", &format!("{command}; echo $?")]),
    );
    assert_eq!(ending, "139\n");
    let screen = succeed(&mut workspace.fpctl("triage crashes -- true"));
    assert!(
        screen.contains("Nothing reproduced") && !screen.contains('\x1b'),
        "{screen}"
    );
}

#[test]
fn what_is_missing_or_wrong_is_named() {
    let workspace = Workspace::new();
    fs::create_dir(workspace.path("empty")).unwrap();
    assert_eq!(triage(&workspace, "empty -- true")["bugs"], json!([]));
    let refused = |line: &str, parts: &[&str]| fail_with(&mut workspace.fpctl(line), parts);
    refused("triage absent -- true", &["absent", "No such file"]);
    refused("triage seeds", &["name the target"]);
    refused("triage seeds -- ./absent @@", &["absent", "No such file"]);
    refused("triage seeds -- absent", &["not on PATH"]);
    refused("triage seeds -- seeds/seed", &["Permission denied"]);
    refused("triage seeds -o seeds -- true", &["holds other files"]);
    refused("triage empty-triage -- true", &["results of a triage"]);
    refused(
        "triage seeds -- sh -c ./absent",
        &["does not start", "not found"],
    );
    let mut without_tools = workspace.fpctl("triage seeds -- /bin/true");
    fail_with(
        without_tools.env("PATH", "/absent"),
        &["llvm-symbolizer", "package llvm"],
    );
    assert_eq!(workspace.list("seeds"), ["seed"]);
}

#[test]
fn ctrl_c_keeps_what_is_finished() {
    let workspace = zoo("clang", &["divide", "wait_at_gate", "write_null"]);
    workspace.link_outside("gate");
    workspace.write("notes/gate", "");
    workspace.link_outside("waiting");
    let line = "triage crashes -j 1 --timeout 1h -- ./zoo @@";
    let mut running = Running::start(&mut workspace.fpctl(line));
    running.wait_until("the gate", |_| workspace.path("waiting").exists());
    assert_eq!(running.interrupt(), Some(130));
    let screen = running.output();
    assert!(
        screen.contains("SIGFPE in divide") && screen.contains("2 inputs are left"),
        "{screen}"
    );

    fs::remove_file(workspace.path("notes/gate")).unwrap();
    let findings = triage(&workspace, "crashes");
    assert_eq!(findings["new_inputs"], 2);
    assert_eq!(each(&findings, "title"), ["SIGFPE in divide", NULL_WRITE]);
    assert_eq!(bug_of(&findings, "divide")["is_minimised"], true);
}

#[test]
fn a_target_gets_the_inputs_extension_and_a_forgotten_placeholder_is_named() {
    let workspace = zoo("clang", &["a.png", "b.png"]);
    let source = "#include <string.h>\nint *p;\n\
        int main(int count, char **words) { return strstr(words[1], \".png\") && *p; }";
    workspace.write("picky.c", source);
    super::build(&workspace, "clang", "picky.c");
    let findings = triage(&workspace, "crashes -- ./zoo @@");
    assert!(each(&findings, "input")[0].ends_with("/input.png"));
    let screen = succeed(&mut workspace.fpctl("triage crashes -- ./zoo"));
    assert!(screen.contains("add @@"), "{screen}");
}
