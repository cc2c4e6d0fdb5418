//! No file that is meant for others holds a secret, and later commands still run the target with it.

use super::*;

/// It crashes only if it has the token, and then prints what it was given.
const TALKER: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int main(int argc, char **argv) {
  const char *token = getenv("SERVICE_TOKEN");
  if (getchar() != 'X' || !token || strlen(token) != 13) return 0;
  fprintf(stderr, "%s %s %s\n", token, getenv("DATABASE_URL"), argv[argc - 1]);
  abort();
}"#;

fn talker() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("talker.c", TALKER);
    workspace.compile("clang -g talker.c", "talker");
    workspace
}

#[track_caller]
fn assert_discreet(workspace: &Workspace, findings: &Value, folder: &str) {
    assert_eq!(
        findings["bugs"].as_array().unwrap().len(),
        1,
        "{findings:#}"
    );
    assert!(!findings.to_string().contains("hush"), "{findings:#}");
    workspace.assert_no_file_holds(folder, "hush");
}

#[test]
fn a_campaigns_variables_and_arguments_stay_out_of_findings_and_reports() {
    let workspace = talker();
    let setup = "# environment variables:\n\
        AFL_TARGET_ENV=SERVICE_TOKEN=hush-01234567 DB_PASS=hush DATABASE_URL=x://me:hush-password@db.invalid\n\
        # command line:\n'afl-fuzz' '-i' 'seeds' '-o' 'out' '--' './talker' '--password' 'hush-argument'\n";
    workspace.write("out/default/fuzzer_setup", setup);
    workspace.write("out/default/crashes/id:000000", "X");
    for line in ["out", "out --again"] {
        assert_discreet(&workspace, &triage(&workspace, 0, line), "out/triage");
    }
    let old =
        r#"{"command_line": "FUZZPILOT_MODEL_ENDPOINT=http://model.invalid/hush/v1 afl-fuzz"}"#;
    workspace.write("out/default/fuzzpilot/run_metadata.json", old);
    succeed(&mut workspace.fpctl("report out -o shared"));
    workspace.assert_no_file_holds("shared", "hush");

    let command = workspace.read_json("out/triage/bugs.json")["bugs"][0]["command"].clone();
    let mut shell = workspace.command("sh");
    shell
        .args(["-c", command.as_str().unwrap()])
        .env("SERVICE_TOKEN", "hush-01234567");
    assert!(!shell.output().unwrap().status.success(), "{command}");
}

#[test]
fn what_the_target_repeats_of_the_callers_secrets_is_blanked() {
    let workspace = talker();
    workspace.write("crashes/x", "X");
    let variables = [
        ("SERVICE_TOKEN", "hush-01234567"),
        ("DATABASE_URL", "x://me:hush-password@db.invalid"),
    ];
    let mut first =
        workspace.fpctl("triage crashes -n 1 --json -- ./talker --api-key=hush-argument");
    assert_discreet(
        &workspace,
        &succeed_with_json(first.envs(variables)),
        "crashes-triage",
    );
    fail_with(
        &mut workspace.fpctl("triage crashes"),
        &["secret", "name it again"],
    );
}
