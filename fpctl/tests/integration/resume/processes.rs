//! No copy of the target outlives its command, or keeps the campaign locked.

use super::*;
use crate::support::processes::{has_ended, signal};
use std::fs::File;

/// At its first input it leaves a process behind, of the kind that its argument names.
/// With a second argument, only the cmplog copy does so.
const SOURCE: &str = r#"
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int main(int argc, char **argv) {
  int letter = getchar();
  /* afl-fuzz sets this variable for its cmplog copy, which alone inherits the lock. */
  if (argc > 2 && !getenv("___AFL_EINS_ZWEI_POLIZEI___")) return letter == 'a';
  int file = open(NOTE, O_WRONLY | O_CREAT | O_EXCL, 0600);
  if (file < 0) return letter == 'a';
  int child = fork();
  if (child) return dprintf(file, "%d\n", child) < 0;
  if (strcmp(argv[1], "child")) setsid();
  if (!strcmp(argv[1], "stopped")) raise(SIGSTOP);
  sleep(600);
}"#;

fn workspace() -> Workspace {
    let workspace = Workspace::new();
    // The path is absolute, as a copy of the target may run in a scratch folder.
    let note = format!("{:?}", workspace.path("left"));
    workspace.write("target.c", SOURCE.replace("NOTE", &note));
    workspace.compile(
        "env AFL_LLVM_CMPLOG=1 afl-clang-fast -O0 target.c",
        "target",
    );
    workspace
}

/// Ends the process if the test does not, since it would run for minutes.
struct Leftover(u32);

impl Leftover {
    fn find(workspace: &Workspace) -> Self {
        Self(workspace.read("left").trim().parse().unwrap())
    }
}

impl Drop for Leftover {
    fn drop(&mut self) {
        if !has_ended(self.0) {
            signal(self.0, Signal::KILL);
        }
    }
}

#[test]
fn a_campaign_ends_what_its_target_has_started() {
    let workspace = workspace();
    for kind in ["child", "daemon", "stopped"] {
        let line = format!("{} {kind}", START.replace(" -- ", " --overwrite -- "));
        succeed(&mut workspace.fpctl(&line));
        let left = Leftover::find(&workspace);
        wait_until(kind, || has_ended(left.0));
        fs::remove_file(workspace.path("left")).unwrap();
    }
}

#[test]
fn a_killed_fpctl_leaves_no_daemon() {
    let workspace = workspace();
    let line = "run -i seeds -o out --afl '-t 5000' -- ./target daemon";
    let mut running = Running::start(&mut workspace.fpctl(line));
    wait_for_fuzzer(&mut running, &workspace, "default");
    let left = Leftover::find(&workspace);
    signal(running.id(), Signal::KILL);
    wait_until("its end", || has_ended(left.0));
}

#[test]
fn a_comparison_ends_what_its_target_has_started() {
    let workspace = workspace();
    let line =
        "compare -i seeds -o out --time 1 --repeats 1 -j 2 --afl '-t 5000' -- ./target daemon";
    succeed(&mut workspace.fpctl(line));
    let left = Leftover::find(&workspace);
    wait_until("its end", || has_ended(left.0));
}

#[test]
fn a_stopped_target_of_an_ended_afl_fuzz_does_not_lock_the_campaign() {
    let workspace = workspace();
    let mut fuzzer =
        workspace.plain_afl_fuzz("-i seeds -o out -c ./target -- ./target stopped cmplog");
    let mut fuzzer = Running::start(&mut fuzzer);
    fuzzer.wait_until("the copy", |_| !workspace.read_or_empty("left").is_empty());
    let left = Leftover::find(&workspace);
    fuzzer.interrupt();
    let line = format!("{RESUME} --afl '-t 5000' -- ./target stopped");
    succeed(&mut workspace.fpctl(&line.replace(" -- ", " --dry-run -- ")));
    assert!(!has_ended(left.0), "a dry run changes nothing");
    succeed(&mut workspace.fpctl(&line));
    wait_until("its end", || has_ended(left.0));

    let folder = File::open(workspace.path("out/default")).unwrap();
    folder.lock().unwrap();
    fail_with(&mut workspace.fpctl(&line), &["in use"]);
}
