//! The webhooks' URLs reach no target, file or message.

use crate::live::start_instance;
use crate::server::{DISCORD, SLACK, Server};
use crate::support::{Running, Workspace, succeed, text};
use crate::{TOKEN, VARIABLE};
use std::fs;
use walkdir::WalkDir;

/// Both variables, and a copy under a name that is otherwise recorded.
fn variables<'a>(ours: &'a str, discords: &'a str) -> [(&'static str, &'a str); 3] {
    [
        (VARIABLE, ours),
        ("DISCORD_WEBHOOK_URL", discords),
        ("FUZZPILOT_NOTE", discords),
    ]
}

fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists: String = threads
        .flat_map(|thread| fs::read_to_string(thread.path().join("children")))
        .collect();
    lists.split_whitespace().flat_map(str::parse).collect()
}

/// In the environment of afl-fuzz or of its fork server.
#[track_caller]
fn assert_is_erased(afl_fuzz: u32) {
    let processes = [vec![afl_fuzz], children(afl_fuzz)].concat();
    let environments = processes
        .iter()
        .flat_map(|pid| fs::read(format!("/proc/{pid}/environ")));
    let environments: String = environments.map(|bytes| text(&bytes)).collect();
    assert!(environments.contains("__AFL_SHM_ID") && !environments.contains(TOKEN));
}

#[track_caller]
fn assert_is_in_no_file(workspace: &Workspace) {
    for entry in WalkDir::new(workspace.path("out")).into_iter().flatten() {
        let content = text(&fs::read(entry.path()).unwrap_or_default());
        assert!(!content.contains(TOKEN), "{entry:?}");
    }
}

#[test]
fn the_library_erases_them_under_plain_afl_fuzz() {
    let (workspace, server) = (Workspace::with_target(), Server::start(&[]));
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
    assert_is_in_no_file(&workspace);
}

#[test]
fn fpctl_withholds_them_from_all_that_it_starts_prints_and_writes() {
    let (workspace, server) = (Workspace::with_target(), Server::start(&[]));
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

    let mut run = Running::start(&mut fpctl("run -i seeds -o out -- ./target"));
    run.wait_until("a find", |_| workspace.list("out/default/queue").len() > 2);
    assert_is_erased(children(run.id())[0]);
    run.interrupt();
    assert!(!run.output().contains("unknown variable") && !run.output().contains(TOKEN));
    assert!(workspace.path("out/fpctl/run.json").is_file());

    // It builds no program, and so fails.
    fpctl("build -p afl -o out/builds -- env").output().unwrap();
    assert!(workspace.read("out/builds/afl.log").contains("PATH="));
    assert_is_in_no_file(&workspace);
    assert!(server.posts().is_empty());
}
