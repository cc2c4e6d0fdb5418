//! What fpctl makes of Slurm's replies, and what it hands over.
//!
//! Scripts give the replies, since a real Slurm fails only when it likes.

use super::*;
use std::process::Command;

const SUBMIT: &str = "run -i seeds -o out --slurm -- ./target";
const OVERWRITE: &str = "run -i seeds -o out --overwrite --dry-run -- ./target";

fn with_slurm(workspace: &Workspace, line: &str) -> Command {
    let mut command = workspace.fpctl(line);
    let path = command.get_envs().find(|(name, _)| *name == "PATH");
    let path = path.unwrap().1.unwrap().display().to_string();
    command.env(
        "PATH",
        format!("{}:{path}", workspace.path("slurm").display()),
    );
    command
}

fn script(workspace: &Workspace, name: &str, body: &str) {
    workspace.write_program(&format!("slurm/{name}"), format!("#!/bin/sh\n{body}\n"));
}

#[test]
fn only_slurm_s_word_that_the_job_has_ended_frees_the_folder() {
    let workspace = Workspace::with_target();
    script(&workspace, "sbatch", "echo '7;far'");
    succeed(&mut with_slurm(&workspace, SUBMIT));
    for (reply, refusal) in [
        (
            "echo 'Unable to contact slurm controller' >&2; exit 1",
            Some("Unable to contact"),
        ),
        ("kill -9 $$", Some("cannot tell")),
        (
            "case $* in *--clusters=far*) echo 7_0; esac",
            Some("scancel 7"),
        ),
        ("[ -n \"$SQUEUE_STATES\" ] || echo 7_0", Some("scancel 7")),
        ("echo 'CLUSTER: far'", None),
        (
            "echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1",
            None,
        ),
    ] {
        script(&workspace, "squeue", reply);
        let mut overwrite = with_slurm(&workspace, OVERWRITE);
        overwrite.env("SQUEUE_STATES", "failed");
        match refusal {
            Some(words) => fail_with(&mut overwrite, &["job 7", words]),
            None => _ = succeed(&mut overwrite),
        }
    }
}

#[test]
fn a_job_is_known_although_the_wait_for_it_was_killed() {
    let workspace = Workspace::with_target();
    script(
        &workspace,
        "sbatch",
        "echo 7; touch submitted; exec sleep 600",
    );
    script(&workspace, "squeue", "echo 7_0");
    let line = SUBMIT.replace(" -- ", " --sbatch=--wait -- ");
    let mut waiting = Running::start(&mut with_slurm(&workspace, &line));
    waiting.wait_until("the submission", |_| workspace.path("submitted").exists());
    waiting.kill();
    fail_with(&mut with_slurm(&workspace, OVERWRITE), &["scancel 7"]);
}

#[test]
fn a_campaign_that_runs_on_another_host_is_not_erased() {
    let workspace = Workspace::with_target();
    workspace.write("out/fpctl/run.json", "{}");
    workspace.write("out/fpctl/main.running", "another host");
    fail_with(&mut workspace.fpctl(OVERWRITE), &["in use", "main"]);
}

#[test]
fn no_secret_enters_the_job_s_environment() {
    let workspace = Workspace::with_target();
    script(&workspace, "sbatch", "env > stored; echo 7");
    workspace.write("key", "hush-0000\n");
    let mut submit = with_slurm(&workspace, SUBMIT);
    submit.envs([
        ("FUZZPILOT_MODEL_API_KEY_FILE", "key"),
        (
            "FUZZPILOT_MODEL_ENDPOINT",
            "https://model.invalid/v1?api-version=1",
        ),
        ("HEADER", "Bearer hush-0000"),
        ("GITHUB_TOKEN", "hush-1111"),
        ("https_proxy", "http://me:hush-2222@proxy.invalid"),
    ]);
    let warning = text(&exit_with(0, &mut submit).stderr);
    assert_holds(&warning, &["GITHUB_TOKEN, HEADER, https_proxy"]);
    let stored = workspace.read("stored");
    assert_holds(&stored, &["KEY_FILE=key", "model.invalid"]);
    assert!(
        !stored.contains("hush") && !warning.contains("hush"),
        "{stored}"
    );

    for url in [
        "https://me:hush@model.invalid/v1",
        "https://model.invalid/v1?key=hush",
    ] {
        let mut submit = with_slurm(&workspace, &SUBMIT.replace("-o out", "-o other"));
        fail_with(
            submit.env("FUZZPILOT_MODEL_ENDPOINT", url),
            &["model.endpoint"],
        );
    }
}
