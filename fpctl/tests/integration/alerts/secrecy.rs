//! The webhooks' URLs reach no target, file or message.

use super::live::start_instance;
use super::webhook::{DISCORD, SLACK, Webhook};
use super::{TOKEN, VARIABLE};
use crate::support::*;

/// Both variables, and a copy under a name that is otherwise recorded.
fn variables<'a>(ours: &'a str, discords: &'a str) -> [(&'static str, &'a str); 3] {
    [
        (VARIABLE, ours),
        ("DISCORD_WEBHOOK_URL", discords),
        ("FUZZPILOT_NOTE", discords),
    ]
}

/// In the environment of afl-fuzz or of its fork server.
#[track_caller]
fn assert_is_erased(afl_fuzz: u32) {
    let mut environments = processes::environment(afl_fuzz).unwrap();
    environments.extend(
        processes::children(afl_fuzz)
            .into_iter()
            .filter_map(processes::environment),
    );
    assert!(environments.contains("__AFL_SHM_ID") && !environments.contains(TOKEN));
}

#[test]
fn the_library_erases_them_under_plain_afl_fuzz() {
    let (workspace, server) = (Workspace::with_target(), Webhook::start(&[]));
    let (ours, discords) = (server.url(SLACK), server.url(DISCORD));
    let mut fuzzer = start_instance(&workspace, "ours", &variables(&ours, &discords));
    assert_is_erased(fuzzer.id());
    fuzzer.interrupt();
    assert!(!fuzzer.output().contains("unknown variable"));
    assert!(
        workspace
            .path("out/ours/fuzzpilot/run_metadata.json")
            .is_file()
    );
    workspace.assert_no_file_holds("out", TOKEN);
}

#[test]
fn fpctl_withholds_them_from_all_that_it_starts_prints_and_writes() {
    let (workspace, server) = (Workspace::with_target(), Webhook::start(&[]));
    let (ours, discords) = (server.url(SLACK), server.url(DISCORD));
    let fpctl = |line: &str| {
        let mut command = workspace.fpctl(line);
        command.envs(variables(&ours, &discords));
        command
    };
    for options in ["--dry-run", "--dry-run --slurm --time 1h"] {
        let line = succeed(&mut fpctl(&format!(
            "run -i seeds -o out {options} -- ./target"
        )));
        assert!(
            line.contains("-u DISCORD_WEBHOOK_URL") && !line.contains(TOKEN),
            "{line}"
        );
    }
    let doctor = text(&fpctl("doctor").output().unwrap().stdout);
    assert!(
        doctor.contains("alerts go to Slack") && !doctor.contains(TOKEN),
        "{doctor}"
    );

    let mut run = Running::start(&mut fpctl(
        "run -i seeds -o out --afl '-t 5000' -- ./target",
    ));
    assert_is_erased(wait_for_fuzzer(&mut run, &workspace, "default"));
    run.interrupt();
    assert!(!run.output().contains("unknown variable") && !run.output().contains(TOKEN));
    assert!(workspace.path("out/fpctl/run.json").is_file());

    // It builds no program, and so fails.
    fpctl("build -p afl -o out/builds -- env").output().unwrap();
    assert!(workspace.read("out/builds/afl.log").contains("PATH="));
    workspace.assert_no_file_holds("out", TOKEN);
    assert!(server.posts().is_empty());
}
